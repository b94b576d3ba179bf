"""Vintage curves: the share of a cohort's items that have had an event by each age, and that are expected to."""

from typing import NamedTuple

import numpy as np

from belated.evaluation.forecasting.methods import Methods
from belated.evaluation.forecasting.snapshot import Snapshot
from belated.evaluation.groups import Segments

# As many as a chart can tell apart. Of those, so many are past the horizon, for comparison.
_MOST_CURVES = 7
_COMPLETE_CURVES = 2
_AGES = 41


class Vintage(NamedTuple):
    """A cohort's curve. It is as observed up to the age `reached` by its youngest item, and projected from there."""

    label: str
    ages: np.ndarray
    shares: np.ndarray
    reached: float


def vintages(known: Snapshot, cohorts: Segments, methods: Methods, weights: np.ndarray) -> list[Vintage]:
    """The curves of events by age for the latest cohorts, oldest first."""
    n_cohorts = len(cohorts.labels)
    ages = np.linspace(0, known.horizon, _AGES)
    open_places = cohorts.places[known.open_rows]
    event_places = cohorts.places[known.is_event]
    delays = known.followed[known.is_event]
    events = np.zeros((n_cohorts, _AGES))
    for step, age in enumerate(ages):
        chance = weights @ methods.chances(np.maximum(known.open_age, age))
        events[:, step] += np.bincount(event_places[delays <= age], minlength=n_cohorts)
        events[:, step] += np.bincount(open_places, chance, n_cohorts)
    items = np.bincount(cohorts.places)
    reached = np.minimum(known.age[np.cumsum(items) - 1], known.horizon)
    n_complete = int(np.count_nonzero(reached == known.horizon))
    first = max(min(n_complete - _COMPLETE_CURVES, n_cohorts - _MOST_CURVES), 0)
    shown = np.unique(np.linspace(first, n_cohorts - 1, _MOST_CURVES).round().astype(int))
    return [Vintage(cohorts.labels[each], ages, events[each] / items[each], float(reached[each])) for each in shown]
