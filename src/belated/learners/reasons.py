"""Why an item got its score: what each feature added to the log-odds, and the histories behind that in words."""

import math
from collections.abc import Callable

import numpy as np

from belated.data.durations import describe_duration
from belated.data.features import FeatureSpec
from belated.data.wording import counted
from belated.features.terms import CONTEXT, LATEST, RECENT, SPANS, Layout, OfAmount, OfStream, OfValue, Term

# The name of what the time, the stream's own run and identical items add.
CONTEXT_NAME = "(context)"
# The histories that most raised an item's score are noted, and as many that lowered it.
_NOTES_EACH_WAY = 3
_N_NOTES = 2 * _NOTES_EACH_WAY
_NOTE_FIELDS = ("term", "effect", "figure")
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_ONE_UNIT = {"1d": "day", "7d": "week", "1h": "hour", "1min": "minute", "1y": "year"}


def reasons_width(n_features: int) -> int:
    """A learner gives each item a row: each feature's effect, the context's, and then its notes."""
    return n_features + 1 + _N_NOTES * len(_NOTE_FIELDS)


def pack_reasons(by_feature: np.ndarray, by_term: np.ndarray, figures: np.ndarray, terms: list[Term]) -> np.ndarray:
    """Those rows. A history's effect counts towards the column that it is about."""
    effects = np.column_stack([by_feature, np.zeros(len(by_feature))])
    for place, term in enumerate(terms):
        effects[:, term.owner if term.amount is None else term.amount] += by_term[:, place]
    has_words = np.array([term.kind is not OfValue.CATEGORY for term in terms])
    noted_effects = by_term * has_words
    order = np.argsort(noted_effects, axis=1, kind="stable")
    noted = np.column_stack([order[:, :_NOTES_EACH_WAY], order[:, -_NOTES_EACH_WAY:]])
    fields = noted, np.take_along_axis(noted_effects, noted, axis=1), np.take_along_axis(figures, noted, axis=1)
    return np.column_stack([effects, *fields])


class Reasons(dict[str, np.ndarray]):
    """What each feature added to each item's log-odds, by its name. `CONTEXT_NAME` is there if that added anything."""

    def __init__(self, rows: np.ndarray, spec: FeatureSpec, horizon: float) -> None:
        n_features = len(spec.names)
        super().__init__(zip(spec.names, rows.T[:n_features], strict=True))
        if (abs(rows[:, n_features]) > 0).any():
            self[CONTEXT_NAME] = rows[:, n_features]
        self._notes = rows[:, n_features + 1 :].reshape(len(rows), len(_NOTE_FIELDS), _N_NOTES)
        self._names = (*spec.names, CONTEXT_NAME)
        self._terms = Layout.of(spec).terms()
        self._horizon = horizon

    def has_notes(self) -> np.ndarray:
        """Which items had any history that moved their score."""
        effects = self._notes[:, _NOTE_FIELDS.index("effect")]
        return np.count_nonzero(abs(effects) > 0, axis=1) > 0

    def phrase(self, row: int, name: str, sign: float, value_of: Callable[[str, int], str]) -> str | None:
        """The history that most moved a feature's effect one way, in words; None if none did much of it.

        Args:
            value_of: The text that a column has in a row.
        """
        least = abs(self[name][row]) / 4
        notes = zip(*self._notes[row].tolist(), strict=True)
        for place, effect, figure in sorted(notes, key=lambda note: -sign * note[1]):
            if not sign * effect > least:
                break
            term = self._terms[int(place)]
            if self._names[term.owner if term.amount is None else term.amount] == name:
                return self._words(
                    term, figure, value_of(self._names[term.owner], row) if term.owner != CONTEXT else ""
                )
        return None

    def _words(self, term: Term, figure: float, value: str) -> str:
        if term.kind is OfStream.HOUR:
            return f"it came at {int(figure):02}:{int(figure % 1 * 60):02} UTC"
        if term.kind is OfStream.WEEKDAY:
            return f"it came on a {_WEEKDAYS[int(figure)]}"
        subject = f"{self._names[term.owner]} {value or '(gap)'}"
        if term.owner == CONTEXT:
            subject = "all items" if isinstance(term.kind, OfStream) else "identical items"
        if isinstance(term.kind, OfAmount):
            when = "lately" if term.kind is OfAmount.LATELY else "usual"
            if not math.isfinite(figure):
                return f"{subject}: none before"
            return f"{when} for {subject}: {math.sinh(figure):,.4g}"
        return f"{subject}: {self._fact(term.kind.name, figure)}"

    def _fact(self, kind: str, figure: float) -> str:
        if kind in ("SINCE_ITEM", "SINCE_EVENT"):
            noun = "item" if kind == "SINCE_ITEM" else "event"
            return (
                f"last {noun} {describe_duration(figure, 2)} before" if math.isfinite(figure) else f"no {noun} before"
            )
        if kind == "AT_ONCE":
            return f"{counted(round(np.nan_to_num(figure)), 'other item')} at the same time"
        count = counted(round(np.nan_to_num(figure)), "item" if kind == "FAMILIARITY" else "event")
        if kind in ("ODDS_RATIO", "FAMILIARITY"):
            return f"about {count} before"
        span = describe_duration(self._horizon * SPANS[RECENT if kind == "RECENT_EVENTS" else LATEST], 2)
        return f"about {count} in the last {_ONE_UNIT.get(span, span)}"
