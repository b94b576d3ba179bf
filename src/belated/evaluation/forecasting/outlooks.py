"""The open items' chances, summed into figures for groups of items."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from belated.evaluation.forecasting.backtest import Trial
from belated.evaluation.forecasting.intervals import Miss, Sums, drift_scales, intervals
from belated.evaluation.forecasting.snapshot import Snapshot
from belated.evaluation.groups import Segments


class Money(NamedTuple):
    """The amounts of a group's open items, of those that have had an event, and of those that will."""

    open: float
    seen: float
    to_come: float | None
    interval: tuple[float, float] | None


class Outlook(NamedTuple):
    """The forecast for a group of items. What could not be assessed is None.

    Attributes:
        seen: The events so far, within their items' horizon.
        to_come: The events expected of the open items.
        interval: Holds the events to come 9 times in 10.
        kinds: With several kinds of event, how many of each are to come.
    """

    label: str
    items: int
    open: int
    seen: int
    to_come: float | None
    interval: tuple[float, float] | None
    amount: Money | None
    kinds: dict[str, float]


class Chances(NamedTuple):
    """What is expected of the open items.

    Attributes:
        chance: Each one's chance of an event; None if there is nothing to go on.
        by_kind: That chance, split among the kinds of event.
        trials: The past forecasts whose misses give the intervals; none if they are too few.
    """

    known: Snapshot
    chance: np.ndarray | None
    by_kind: Mapping[str, np.ndarray]
    trials: Sequence[Trial]

    def outlooks(self, groups: Segments, amount: np.ndarray | None) -> list[Outlook]:
        """The outlook of each group that has items."""
        n_groups = len(groups.labels)
        items = np.bincount(groups.places, minlength=n_groups)
        counts = self._sums(groups, np.ones(len(groups.places)), is_count=True)
        money = [None] * n_groups if amount is None else self._sums(groups, amount, is_count=False)
        open_places = groups.places[self.known.open_rows]
        kinds = {name: np.bincount(open_places, chance, n_groups) for name, chance in self.by_kind.items()}
        return [
            Outlook(
                label=groups.labels[place],
                items=int(items[place]),
                open=round(count.open),
                seen=round(count.seen),
                to_come=count.to_come,
                interval=count.interval and (round(count.interval[0]), round(count.interval[1])),
                amount=money[place],
                kinds={name: float(to_come[place]) for name, to_come in kinds.items()},
            )
            for place, count in enumerate(counts)
            if items[place]
        ]

    def _sums(self, groups: Segments, amount: np.ndarray, is_count: bool) -> list[Money]:
        """A count is a sum of money in which every amount is 1."""
        n_groups = len(groups.labels)

        def sums_of(rows: np.ndarray, chance: np.ndarray) -> Sums:
            return Sums.of(chance, amount[rows], groups.places[rows], n_groups)

        def total_of(rows: np.ndarray) -> np.ndarray:
            return np.bincount(groups.places[rows], amount[rows], n_groups).astype(float)

        at_stake = total_of(self.known.open_rows).tolist()
        seen = total_of(np.flatnonzero(self.known.is_event)).tolist()
        to_come: list[float | None] = [None] * n_groups
        bounds: list[tuple[float, float] | None] = [None] * n_groups
        if self.chance is not None:
            forecast = sums_of(self.known.open_rows, self.chance)
            to_come = forecast.expected.tolist()
            if self.trials:
                misses = [
                    Miss(sums_of(each.rows, each.chance), total_of(each.rows[each.had_event])) for each in self.trials
                ]
                bounds = list(map(tuple, intervals(forecast, drift_scales(misses), is_count).tolist()))
        sums = map(Money, at_stake, seen, to_come, bounds, strict=True)
        # With nothing open, nothing is to come, and that takes no model.
        return [
            each if each.open else Money(open=0.0, seen=each.seen, to_come=0.0, interval=(0.0, 0.0)) for each in sums
        ]
