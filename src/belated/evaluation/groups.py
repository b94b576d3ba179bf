"""The judged items by period and by segment."""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from belated.data.durations import DAY, HOUR, MINUTE, describe_time
from belated.evaluation.contenders import Contender
from belated.evaluation.figures import Figures, measure_figures
from belated.evaluation.question import Question

_MOST_PERIODS = 12
_MOST_SEGMENTS = 20
_QUANTILES = (0.25, 0.5, 0.75)
_SHORT_PERIODS = (1, 10, MINUTE, 10 * MINUTE, HOUR, 6 * HOUR, DAY, 7 * DAY)
_MONTHS_IN_PERIODS = (1, 3, 6, 12, 24, 60, 120, 1_200)
_FIRST_MONDAY = 4 * DAY
# A period that starts at the very time of the last item counts too.
_SLACK = 1e-3  # seconds
# Times are held within so many seconds of 1970, which NumPy's calendar can take.
_FURTHEST_TIME = 1e15


class Segments(NamedTuple):
    """A column that sorts items into segments: item i is in `labels[places[i]]`."""

    name: str
    labels: list[str]
    places: np.ndarray

    @classmethod
    def of_numbers(cls, name: str, numbers: np.ndarray) -> Segments:
        """A segment for each quartile of some numbers, and one for the gaps."""
        edges = np.unique(np.nanquantile(numbers, _QUANTILES, method="lower"))
        labels = [
            f"up to {edges[0]:g}",
            *(f"{low:g} to {high:g}" for low, high in pairwise(edges)),
            f"over {edges[-1]:g}",
        ]
        return cls(name, [*labels, "(gap)"], np.where(np.isnan(numbers), len(labels), np.searchsorted(edges, numbers)))


class Group(NamedTuple):
    """Some of the judged items, and each contender's figures on them."""

    label: str
    items: int
    events: int
    figures: dict[str, Figures]


class Judged(NamedTuple):
    """The judged items in time order, and what each contender said of them."""

    time: np.ndarray
    truth: np.ndarray
    amount: np.ndarray | None
    contenders: Mapping[str, Contender]

    def group(self, label: str, rows: np.ndarray | slice, question: Question) -> Group:
        truth = self.truth[rows]
        amount = None if self.amount is None else self.amount[rows]
        figures = {
            name: measure_figures(truth, each.select(rows), question, amount) for name, each in self.contenders.items()
        }
        return Group(label, len(truth), int(truth.sum()), figures)


def by_period(judged: Judged, question: Question) -> list[Group]:
    """The judged items, grouped by the shortest calendar period that makes at most twelve groups."""
    return [judged.group(label, rows, question) for label, rows in calendar_periods(judged.time, _MOST_PERIODS)]


def calendar_periods(time: np.ndarray, most: int) -> list[tuple[str, slice]]:
    """Times in order, cut by the shortest calendar period that makes at most so many: each one's start and rows."""
    if len(time) == 0:
        return []
    starts = _period_starts(float(time[0]), float(time[-1]), most)
    bounds = np.searchsorted(time, [*starts, np.inf])
    return [
        (describe_time(start), slice(first, stop))
        for start, (first, stop) in zip(starts, pairwise(bounds), strict=True)
        if stop > first
    ]


def by_segment(judged: Judged, segments: Segments, question: Question) -> list[Group]:
    """The largest segments in the order of their labels, and then all the others together."""
    counts = np.bincount(segments.places, minlength=len(segments.labels))
    by_size = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    shown = np.sort(by_size if len(by_size) <= _MOST_SEGMENTS else by_size[: _MOST_SEGMENTS - 1])
    groups = [judged.group(segments.labels[place], segments.places == place, question) for place in shown]
    if others := len(by_size) - len(shown):
        groups.append(judged.group(f"({others:,} others)", ~np.isin(segments.places, shown), question))
    return groups


def _period_starts(first: float, last: float, most: int) -> list[float]:
    return next((starts for starts in _candidate_starts(first, last, most) if len(starts) <= most), [first])


def _candidate_starts(first: float, last: float, most: int) -> Iterator[list[float]]:
    for length in _SHORT_PERIODS:
        if last - first <= most * length:
            start = (first - _FIRST_MONDAY) // length * length + _FIRST_MONDAY
            yield np.arange(start, last + _SLACK, length).tolist()
    ends = np.clip([first, last], -_FURTHEST_TIME, _FURTHEST_TIME).astype("datetime64[s]")
    first_month, last_month = ends.astype("datetime64[M]").astype(int)
    for length in _MONTHS_IN_PERIODS:
        if last_month - first_month <= most * length:
            months = np.arange(first_month // length * length, last_month + 1, length)
            yield months.astype("datetime64[M]").astype("datetime64[s]").astype(float).tolist()
