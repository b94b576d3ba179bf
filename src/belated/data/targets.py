"""A table's target: which rows have a class, and which classes are positive."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from belated.data.problems import Problem
from belated.data.raw import Cells, RawColumn
from belated.data.reader import Reader
from belated.data.schema import Column, Kind
from belated.data.survey import Survey
from belated.data.wording import counted, first_few, shortened
from belated.data.words import CODED_GAPS, GAPS_AMONG_FIGURES, TRUTHS, as_text, word_key

_MOST_CLASSES_SHOWN = 8
# Resampling leaves two classes about this even, whichever was the rare one.
_NEARLY_HALF = 0.45
# The keys of classes that are numbers.
_ZERO = "=0.0"
_ONE = "=1.0"
_WHOLE_NUMBER = re.compile(r"=\d+\.0")


class Target(NamedTuple):
    """A table's target column, and for each row whether it has a class and whether that is positive.

    Attributes:
        guessed: The positive class as it is spelt, if it was taken for that only by being the rarer.
    """

    column: Column
    has_class: np.ndarray
    is_positive: np.ndarray
    guessed: str | None


def read_target(
    reader: Reader,
    raw: RawColumn,
    column: Column,
    positive: Sequence[str] = (),
    negative: Sequence[str] = (),
    weights: np.ndarray | None = None,
) -> Target:
    """Read a table's classes, and decide which are positive.

    With neither `positive` nor `negative` named, the rarer of two classes is positive, or any count above 0.

    A class of "yes" is positive too if it is the rarer only by its `weights`, as in a sample of the negatives.
    """
    reader.refuse_unreadable(raw)
    classes = _class_keys(raw.cells.values)
    named = dict(zip([*positive, *negative], _class_keys([*positive, *negative]), strict=True))
    gaps = _gaps(classes, column) - set(named.values())
    counts: Counter[str] = Counter()
    spellings: dict[str, str] = {}
    for key, cell, count in zip(classes, raw.cells.values, reader.survey(raw).counts.tolist(), strict=True):
        if key not in gaps and count:
            counts[key] += count
            spellings.setdefault(key, as_text(cell))
    has_class = np.array([key in counts for key in classes], bool)[raw.cells.places]
    if not has_class.all():
        reader.notes.append(f"Left out {counted(np.count_nonzero(~has_class), 'row')} with no {raw.name}.")
    if not named and _are_counts(counts):
        negative = [spellings[_ZERO]]
        named = {spellings[_ZERO]: _ZERO}
    if negative:
        chosen = counts.keys() - set(named.values())
    elif positive:
        chosen = set(named.values())
    elif weights is not None and _is_rarer_by_weight(np.array(classes)[raw.cells.places] == _ONE, weights, has_class):
        chosen = {_ONE}
    else:  # of two equal classes, the later in the alphabet: 1, or yes
        chosen = {min(sorted(counts, reverse=True), key=counts.__getitem__, default="")}
    if problem := _find_fault(raw.name, counts, spellings, named, chosen):
        reader.problems.append(problem)
    elif negative:
        reader.notes.append(f"The positive class is {raw.name} other than {' or '.join(negative)}.")
    else:
        reader.notes.append(
            f"The positive class is {raw.name} = {' or '.join(sorted(map(spellings.__getitem__, chosen)))}."
        )
    is_positive = np.array([key in chosen for key in classes], bool)[raw.cells.places]
    guessed = None if named else spellings.get(min(chosen))
    return Target(replace(column, kind=Kind.TEXT), has_class, is_positive, guessed)


def is_yes(label: object) -> bool:
    """Whether a class is called 1, true, yes or the like."""
    return _class_keys([label]) == [_ONE]


def is_in_doubt(positive: object, is_positive: np.ndarray, weights: np.ndarray) -> bool:
    """Whether a class that was taken for positive is no "yes", and is not clearly the rarer by rows and by weight."""
    share = max(is_positive.mean(), np.average(is_positive, weights=weights))
    return bool(share > _NEARLY_HALF) and not is_yes(positive)


def _is_rarer_by_weight(in_class: np.ndarray, weights: np.ndarray, has_class: np.ndarray) -> bool:
    return bool(0 < np.nansum(weights[in_class & has_class]) < np.nansum(weights[~in_class & has_class]))


def _are_counts(counts: Counter[str]) -> bool:
    """Whether the classes count something, such as bugs, of which most rows have none."""
    are_whole = all(_WHOLE_NUMBER.fullmatch(key) for key in counts)
    return are_whole and len(counts) > 2 and 2 * counts[_ZERO] > counts.total()


def _class_keys(cells: Sequence[object]) -> list[str]:
    """One spelling for 1, 1.0, True and yes, and for a word in any letter case."""
    numbers = Survey(Cells(cells, np.arange(len(cells)))).numbers.read_with(".").tolist()
    keys = list(map(word_key, cells))
    truths = TRUTHS if set(keys) & TRUTHS.keys() == {"t", "f"} else {**TRUTHS, "t": None, "f": None}
    figures = [truths.get(key) if np.isnan(number) else number for key, number in zip(keys, numbers, strict=True)]
    return [key if figure is None else f"={figure + 0.0!r}" for key, figure in zip(keys, figures, strict=True)]


def _gaps(classes: list[str], column: Column) -> set[str]:
    """A word such as "None" is a class among words, and a gap beside two or more numbers, or yes and no."""
    gaps = {*CODED_GAPS, *_class_keys(list(column.gaps))}
    others = set(classes) - GAPS_AMONG_FIGURES - gaps
    are_figures = len(others) >= 2 and all(key.startswith("=") for key in others)
    return gaps | GAPS_AMONG_FIGURES if are_figures else gaps


def _find_fault(
    name: str, counts: Counter[str], spellings: dict[str, str], named: dict[str, str], chosen: set[str]
) -> Problem | None:
    classes = [repr(shortened(spellings[key])) for key, _ in counts.most_common(_MOST_CLASSES_SHOWN + 1)]
    shown = first_few(classes, _MOST_CLASSES_SHOWN)
    if len(counts) < 2:
        return Problem(
            f"{name!r} has only one class ({shown or 'none'}).", "Add rows of the other, or change --target.", name
        )
    if not named and len(counts) > 2:
        cure = "Name the positive ones with --positive, the negative one with --negative, or a gap with --missing."
        return Problem(f"{name!r} has {len(counts):,} classes: {shown}.", cure, name)
    for spelling, key in named.items():
        if key not in counts:
            return Problem(f"No row has {spelling!r} in {name!r}.", f"Name one of {shown}.", name)
    if not 0 < len(chosen) < len(counts):
        return Problem(f"Every class of {name!r} was named, so only one is left.", "Name fewer.", name)
    return None
