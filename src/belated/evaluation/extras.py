"""The columns that serve the judging alone: a rival's score, the amounts at stake, and the segments."""

from typing import NamedTuple

import numpy as np

from belated.data import kinds, scratch
from belated.data.raw import RawColumn
from belated.data.reader import Reader
from belated.data.schema import Column, Kind
from belated.data.wording import counted
from belated.data.words import CODED_GAPS, GAPS_AMONG_FIGURES, as_text, word_key
from belated.evaluation.groups import Segments

# A column of numbers with more values than this is cut into quartiles.
_MOST_NUMBERED_SEGMENTS = 20
# Grades such as A to G, or A1 to G5, have an order of their own.
_LONGEST_GRADE = 2


class Wishes(NamedTuple):
    """The names that the user gave for the columns of a rival's score, the amounts and the segments."""

    rival: str | None = None
    amount: str | None = None
    by: str | None = None


class Extras(NamedTuple):
    """Each item's score from a rival, amount and segment, as far as the user named them. NaN is a gap."""

    rival_name: str | None = None
    rival: np.ndarray | None = None
    amount: np.ndarray | None = None
    segments: Segments | None = None

    def select(self, rows: np.ndarray) -> Extras:
        rival = None if self.rival is None else scratch.take(self.rival, rows)
        amount = None if self.amount is None else scratch.take(self.amount, rows)
        segments = self.segments and self.segments._replace(places=scratch.take(self.segments.places, rows))
        return Extras(self.rival_name, rival, amount, segments)


NO_WISHES = Wishes()
NO_EXTRAS = Extras()


def read_extras(reader: Reader, wishes: Wishes) -> Extras:
    """Read the rival's score, the amount and the segment of every row of the reader's table."""
    rival = _find_column(reader, wishes.rival, "rival")
    amount = _find_column(reader, wishes.amount, "amount")
    by = _find_column(reader, wishes.by, "by")
    scores = reader.spilled(_read_rival(reader, rival)) if rival else None
    amounts = reader.spilled(_read_amounts(reader, amount)) if amount else None
    segments = _read_segments(reader, by) if by else None
    segments = segments and segments._replace(places=reader.spilled(segments.places))
    return Extras(rival.name if rival else None, scores, amounts, segments)


def segments_of_numbers(name: str, numbers: np.ndarray) -> Segments:
    """One for each value, or for each quartile if the values are many."""
    distinct = np.unique(numbers)
    if len(distinct) > _MOST_NUMBERED_SEGMENTS:
        return Segments.of_numbers(name, numbers)
    places = np.searchsorted(distinct, numbers)
    return Segments(name, ["(gap)" if np.isnan(each) else as_text(each) for each in distinct.tolist()], places)


def _find_column(reader: Reader, name: str | None, option: str) -> RawColumn | None:
    return reader.require(name, f"Correct {reader.options.spell(option)}.") if name else None


def _read_rival(reader: Reader, raw: RawColumn) -> np.ndarray:
    column = Column.named(raw.name, reader.options, Kind.YES_NO)
    if raw.numbers is None and not kinds.may_be_labels(survey := reader.survey(raw)):
        grades = sorted(set(map(word_key, raw.cells.values)) - GAPS_AMONG_FIGURES)
        if not survey.numbers.is_number.any() and all(len(grade) <= _LONGEST_GRADE for grade in grades):
            reader.notes.append(f"Read {raw.name!r} as grades, in the order of the alphabet.")
            ranks = {grade: rank + 2.0 for rank, grade in enumerate(grades)}  # above 1, as they are no chances
            return raw.cells.map(lambda cell: ranks.get(word_key(cell), np.nan), float)
    return reader.numbers(raw, column, "A rival is a score, a grade, or a yes or no.")[1]


def _read_amounts(reader: Reader, raw: RawColumn) -> np.ndarray:
    _, amount = reader.numbers(raw, Column.named(raw.name, reader.options, Kind.NUMBER), "An amount is a number.")
    if n_without_stake := np.count_nonzero(~(amount >= 0)):
        reader.notes.append(
            f"In {counted(n_without_stake, 'row')}, {raw.name!r} is empty or negative, and puts nothing at stake."
        )
    return np.where(amount >= 0, amount, 0.0)


def _read_segments(reader: Reader, raw: RawColumn) -> Segments:
    column = Column.named(raw.name, reader.options)
    is_text = raw.name in reader.options.text
    if not is_text and (raw.numbers is not None or kinds.decide(column, reader.survey(raw)).column.kind == Kind.NUMBER):
        _, numbers = reader.numbers(raw, Column.named(raw.name, reader.options, Kind.NUMBER))
        return segments_of_numbers(raw.name, numbers)
    keys = ["" if key in CODED_GAPS else key for key in map(word_key, raw.cells.values)]
    _, firsts, places = np.unique(np.array(keys, object), return_index=True, return_inverse=True)
    labels = [as_text(raw.cells.values[first]) if keys[first] else "(gap)" for first in firsts]
    return Segments(raw.name, labels, places[raw.cells.places])
