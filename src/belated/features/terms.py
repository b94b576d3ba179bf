"""The histories that each item gets, and what each says in words."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from belated.data.features import FeatureSpec

# The spans over which counts fade, in horizons: "ever", the horizon itself, and "just now".
SPANS = (32.0, 1.0, 1 / 8)
LONG, RECENT, LATEST = range(len(SPANS))
# An amount is compared with its usual for each text column, in at most so many pairs.
_MOST_PAIRS = 16
# The owner of a history that belongs to no one column.
CONTEXT = -1


class OfValue(IntEnum):
    """The histories of a text column's value, in their order. Each of its amounts follows."""

    ODDS_RATIO = 0  # of an event, against the stream's, over the long span
    CATEGORY = 1  # a small number for each of the first values to become common
    RECENT_EVENTS = 2  # against those that its share of the items would bring
    LATEST_EVENTS = 3
    FAMILIARITY = 4  # its share of the items
    SINCE_ITEM = 5
    SINCE_EVENT = 6
    AT_ONCE = 7  # its earlier items that came at the very same time


class OfAmount(IntEnum):
    """The histories of an amount, for a text column's value."""

    AGAINST_USUAL = 0  # this item's amount
    LATELY = 1  # its latest few amounts, against its usual


class OfStream(IntEnum):
    """The histories of the whole stream, which come last."""

    RECENT_EVENTS = 0
    LATEST_EVENTS = 1
    HOUR = 2
    WEEKDAY = 3


class Term(NamedTuple):
    """One history.

    Attributes:
        owner: The text column whose value it is about, or `CONTEXT`.
        amount: The column of the amount that it is about, if it is about one.
    """

    kind: OfValue | OfAmount | OfStream
    owner: int
    amount: int | None = None


class Layout(NamedTuple):
    """Which columns have histories. Beside text columns, so does the whole row: identical items often share a fate."""

    text_columns: np.ndarray
    amount_columns: np.ndarray

    @classmethod
    def of(cls, spec: FeatureSpec) -> Layout:
        is_text = np.array(spec.is_text)
        n_amounts = _MOST_PAIRS // is_text.sum() if is_text.any() else 0
        return cls(np.flatnonzero(is_text), np.flatnonzero(~is_text)[:n_amounts])

    @property
    def n_keys(self) -> int:
        return len(self.text_columns) + bool(len(self.text_columns))

    def terms(self) -> list[Term]:
        terms = []
        for column in self.text_columns.tolist():
            terms += [Term(kind, column) for kind in OfValue]
            terms += [Term(kind, column, amount) for amount in self.amount_columns.tolist() for kind in OfAmount]
        if len(self.text_columns):
            terms += [Term(kind, CONTEXT) for kind in OfValue]
        return terms + [Term(kind, CONTEXT) for kind in OfStream]
