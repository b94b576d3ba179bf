"""The feature that says most about when an item ends, such as a booking's lead time. Its levels are the strata."""

from collections.abc import Sequence

import numpy as np

from belated.evaluation.forecasting.ages import quantiles
from belated.evaluation.forecasting.experience import Experience
from belated.evaluation.forecasting.levels import N_LEVELS

_DELAY_GROUPS = 5
_LEAST_ENDINGS = 50
_MOST_ENDINGS = 2_000
# By chance the G statistic is about 1 for each degree of freedom. A feature must do this much better.
_PENALTY = 3


def timing_feature(experience: Experience, levels: Sequence[np.ndarray], horizon: float) -> int | None:
    """The place of the feature on which the delays of events and closings depend most, if any clearly does.

    Only items past the horizon count: younger ones can show short delays alone, which any trend would seem to explain.
    """
    evidence = np.zeros(len(levels))
    for has_ended in (experience.is_event, experience.is_closed):
        rows = np.flatnonzero(has_ended & (experience.age >= horizon))[-_MOST_ENDINGS:]
        if len(rows) >= _LEAST_ENDINGS:
            band = experience.exit.band[rows]
            delay_group = np.searchsorted(quantiles(band, _DELAY_GROUPS), band)
            evidence += [_dependence(level[rows], delay_group) for level in levels]
    return int(evidence.argmax()) if evidence.max(initial=0) > 0 else None


def _dependence(level: np.ndarray, delay_group: np.ndarray) -> float:
    """The G statistic of their contingency table, less the penalty."""
    cells = delay_group * N_LEVELS + level
    observed = np.bincount(cells, minlength=_DELAY_GROUPS * N_LEVELS).reshape(_DELAY_GROUPS, N_LEVELS)
    by_group = observed.sum(axis=1)
    by_level = observed.sum(axis=0)
    expected = np.outer(by_group, by_level) / len(level)
    is_seen = observed > 0
    statistic = 2 * np.sum(observed[is_seen] * np.log(observed[is_seen] / expected[is_seen]))
    degrees = (np.count_nonzero(by_group) - 1) * (np.count_nonzero(by_level) - 1)
    return float(statistic - _PENALTY * degrees)
