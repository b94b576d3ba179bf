"""The one place that decides what a column holds."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from belated.data.schema import Column, Kind
from belated.data.survey import Survey
from belated.data.words import GAPS, GAPS_AMONG_FIGURES, TRUTHS, ZERO_DATES

# Past this share of numbers, or of dates, the other cells are taken for slips.
_NEARLY_ALL = 0.9
# With more distinct numbers than this a column is a measure, which would lose its order as categories.
_MOST_LEVELS = 20
# So few distinct words among a measure's numbers are ways to say "no value", however often they come.
_MOST_STAND_INS = 3
# A word among a few levels, as in 0, 1, 2 and 3+, is a level too if it comes this often.
_LEAST_ROWS_OF_A_LEVEL = 5
# So many distinct words among numbers can be codes, like A17 among 4017 and 4018.
_LEAST_CODES = 10
_CODE = re.compile(r"[a-z]+\d")
# Without a space or a fraction, as in 078xx, it could be a code.
_WITH_UNIT = re.compile(r"[-+]?\d++(?:[.,][\d.,]++ ?| )(?P<unit>[^\W\d_][^\s\d]{0,11})")
_OPEN_WORDS = GAPS_AMONG_FIGURES | TRUTHS.keys()
# A column's values are looked at so many at a time, where the first ones nearly always tell.
_GLANCE = 256


class Decision(NamedTuple):
    """The column with its kind, and whether that is text although most of its cells are numbers."""

    column: Column
    is_doubtful: bool = False


def decide_for_numbers(column: Column, numbers: np.ndarray) -> Decision:
    """The kind of an open column, whose cells are now all numbers or gaps."""
    if not _are_binary(numbers[:_GLANCE]) or not _are_binary(numbers):
        has_said_yes_or_no = any(word in TRUTHS for word in column.words)
        return _settled(column, Kind.TEXT if has_said_yes_or_no else Kind.NUMBER)
    return Decision(column) if np.isnan(numbers).all() else _settled(column, Kind.YES_NO)


def decide(column: Column, survey: Survey) -> Decision:
    """The kind of an open column, by the words that it has held so far and the cells that it holds now."""
    is_date = _are_dates(survey)
    words = survey.words(~survey.numbers.is_number & ~is_date)
    is_number = survey.numbers.is_number | survey.infinite(words)
    words = {
        place: word for place, word in words.items() if not (is_number[place] or word in GAPS or word in column.gaps)
    }
    numbers = np.nan_to_num(survey.numbers.read_with(".")[is_number], nan=np.inf)
    may_be_yes_no = _are_binary(numbers)
    fitting = _OPEN_WORDS if may_be_yes_no else GAPS_AMONG_FIGURES
    others = {place: word for place, word in words.items() if word not in fitting}
    n_numbers = survey.counts[is_number].sum()
    n_dates = survey.counts[is_date].sum()
    n_others = survey.counts[list(others)].sum()
    if n_dates > _NEARLY_ALL * (n_numbers + n_dates + n_others):
        return _settled(column, Kind.TIME)
    n_others += n_dates
    if n_others == 0 and n_numbers == 0:
        return _decide_for_words(column, words.values())
    if n_others == 0:
        return decide_for_numbers(column, numbers)
    if unit := _shared_unit(others.values()):
        return _settled(replace(column, unit=unit), Kind.NUMBER)
    share = n_numbers / (n_numbers + n_others)
    if _are_slips(others.values(), n_others, numbers, share):
        return decide_for_numbers(column, numbers)
    return _settled(column, Kind.TEXT)._replace(is_doubtful=bool(share > 0.5))


def may_be_labels(survey: Survey) -> bool:
    """Whether the cells are all 1, 0 or -1, yes or no, or gaps."""
    words = survey.words(~survey.numbers.is_number).values()
    return _are_binary(abs(survey.numbers.read_with("."))) and all(word in _OPEN_WORDS for word in words)


def is_plain_word(word: str) -> bool:
    """Whether it is no way to write a gap."""
    return word not in GAPS_AMONG_FIGURES


def _are_dates(survey: Survey) -> np.ndarray:
    """A code such as 30-94-57 has a date's shape, but no calendar has it."""
    dates = survey.dates
    impossible = survey.words(dates.is_sure & ~dates.is_date)
    is_date = dates.is_sure.copy()
    is_date[[place for place, word in impossible.items() if not word.startswith(ZERO_DATES)]] = False
    return is_date


def _decide_for_words(column: Column, new_words: Collection[str]) -> Decision:
    """One "N" or "NO" could be North or Norway, so a column is yes/no only once it has said both."""
    words = tuple(dict.fromkeys([*column.words, *new_words]))
    if not words:
        return Decision(column)
    answers = {TRUTHS.get(word) for word in words}
    has_letters_among_words = not {"t", "f"}.isdisjoint(words) and set(words) != {"t", "f"}
    is_yes_no = set(words) <= {"true", "false"} or (answers == {0.0, 1.0} and not has_letters_among_words)
    return Decision(replace(column, kind=Kind.YES_NO if is_yes_no else Kind.TEXT, words=words))


def _are_slips(words: Collection[str], n_words: int, numbers: np.ndarray, share_of_numbers: float) -> bool:
    """Whether words among numbers are faults to refuse, rather than a sign that all are categories."""
    distinct = set(words)
    if len(np.unique(numbers)) <= _MOST_LEVELS:
        return share_of_numbers > _NEARLY_ALL and n_words < _LEAST_ROWS_OF_A_LEVEL
    if len(distinct) <= _MOST_STAND_INS:
        return True
    look_like_codes = (numbers == np.floor(numbers)).all() or all(map(_CODE.match, distinct))
    return share_of_numbers > 0.5 and not (len(distinct) >= _LEAST_CODES and look_like_codes)


def _shared_unit(words: Collection[str]) -> str | None:
    """The unit of a measure that is written as "12.5 kg"."""
    if len(words) <= _MOST_LEVELS or not any(map(_WITH_UNIT.fullmatch, list(words)[:_GLANCE])):
        return None
    units = Counter(match["unit"] for match in map(_WITH_UNIT.fullmatch, words) if match)
    [(unit, count)] = units.most_common(1)
    return unit if count > _NEARLY_ALL * len(words) else None


def _are_binary(numbers: np.ndarray) -> bool:
    return bool(((numbers == 0) | (numbers == 1) | np.isnan(numbers)).all())


def _settled(column: Column, kind: Kind) -> Decision:
    return Decision(replace(column, kind=kind, words=()))
