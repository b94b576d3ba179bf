"""What each distinct cell of a column could be: a number, a date, or a word."""

import math
import re
from collections.abc import Collection
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from belated.data.dates import Dates, read_dates
from belated.data.numbers import Numbers, read_numbers
from belated.data.raw import Cells
from belated.data.shapes import Shapes
from belated.data.words import word_key

_INFINITIES = frozenset(sign + word for sign in ("", "+", "-") for word in ("inf", "infinity", "∞"))
_ISO_START = re.compile(r"\d{4}-\d\d-\d\d(?:$|[T ]\d\d:)")
_ISO_DATE_LENGTH = len("2024-01-31")


class Survey:
    """What a column's distinct cells could be: numbers, dates or words.

    Its arrays have a place for each of `cells.values`. A value that has a type of its own is taken as it is.
    """

    def __init__(self, cells: Cells) -> None:
        self.cells = cells
        self._typed: dict[int, Any] = {}
        self._texts = cells.values
        if set(map(type, cells.values)) - {str}:
            self._typed = {place: value for place, value in enumerate(cells.values) if not isinstance(value, str)}
            self._texts = [value if isinstance(value, str) else "" for value in cells.values]

    @cached_property
    def counts(self) -> np.ndarray:
        """How many rows hold each value."""
        return np.bincount(self.cells.places, minlength=len(self.cells.values))

    @cached_property
    def numbers(self) -> Numbers:
        numbers = read_numbers(self._shapes)
        typed = {place: value for place, value in self._typed.items() if is_typed_number(value)}
        for readings in numbers:
            readings[list(typed)] = list(map(as_float, typed.values()))
        return numbers

    @cached_property
    def dates(self) -> Dates:
        dates = read_dates(self._shapes)
        for place, value in self._typed.items():
            if (moment := as_moment(value)) is not None:
                for seconds in dates.seconds.values():
                    seconds[place] = as_seconds(moment)
                dates.is_bare[place] = not isinstance(moment, datetime)
                dates.is_sure[place] = True
        return dates

    def words(self, among: np.ndarray) -> dict[int, str]:
        """The `word_key` of some values, by their places."""
        return {place: word_key(self.cells.values[place]) for place in np.flatnonzero(among).tolist()}

    def holding(self, words: dict[int, str], wanted: Collection[str]) -> np.ndarray:
        """Which values are among `words` and among `wanted`."""
        found = np.zeros(len(self.cells.values), bool)
        found[[place for place, word in words.items() if word in wanted]] = True
        return found

    def infinite(self, words: dict[int, str]) -> np.ndarray:
        return self.holding(words, _INFINITIES) | np.isinf(self.numbers.read_with("."))

    @cached_property
    def _shapes(self) -> Shapes:
        return Shapes(self._texts)


def is_typed_number(value: object) -> bool:
    """NumPy counts its durations among the integers, and Python its truth values."""
    return isinstance(value, Real | Decimal) and not isinstance(value, bool | np.timedelta64)


def as_float(number: Any) -> float:
    try:
        return float(number)
    except OverflowError:
        return math.inf


def as_moment(value: object) -> date | None:
    """A typed time, or one in ISO's usual form, as a datetime; or as a date, if it has no time of day."""
    if isinstance(value, str):
        if not _ISO_START.match(value):
            return None
        try:
            return datetime.fromisoformat(value) if len(value) > _ISO_DATE_LENGTH else date.fromisoformat(value)
        except ValueError:
            return None
    if isinstance(value, np.datetime64):
        value = value.item() if value.dtype == "datetime64[D]" else value.astype("datetime64[us]").item()
    return value if isinstance(value, date) and value == value else None  # pandas's NaT is a date that equals nothing


def as_seconds(moment: date) -> float:
    """Unix seconds. A time without a zone is in UTC."""
    if not isinstance(moment, datetime):
        moment = datetime(moment.year, moment.month, moment.day)
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
