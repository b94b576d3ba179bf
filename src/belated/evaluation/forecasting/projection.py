"""From hazards to each open item's chance of an event by a later age."""

from typing import NamedTuple

import numpy as np

from belated.evaluation.forecasting.ages import Position

# Items of one stratum share a curve if the logs of their risks round to the same multiple of this.
_RISK_STEP = 0.3
# No band is sure to end every item, so that one that has outlived it still has a chance.
_HIGHEST_HAZARD = 0.999
# The risks between which a score is matched.
_RISK_GRID = np.geomspace(1e-4, 1e4, 41)
_TINY = np.finfo(float).tiny


class Curves(NamedTuple):
    """Shares of the items that arrive, with a row for each curve and a column for each band.

    Attributes:
        entering: Those that are open when the band starts.
        ending, events: Those that end in it in any way, and with an event.
    """

    entering: np.ndarray
    ending: np.ndarray
    events: np.ndarray

    @classmethod
    def of(cls, event_hazards: np.ndarray, closing_hazards: np.ndarray) -> Curves:
        event_hazards = np.minimum(event_hazards, _HIGHEST_HAZARD)
        staying = (1 - event_hazards) * (1 - np.minimum(closing_hazards, _HIGHEST_HAZARD))
        entering = np.cumprod(staying, axis=-1) / staying
        return cls(entering, entering * (1 - staying), entering * event_hazards)


class Hazards(NamedTuple):
    """A table by stratum and band, and each open item's multiple of its stratum's row."""

    table: np.ndarray
    risk: np.ndarray


class Projection:
    """The open items' cumulative incidence from their present ages on, with closings as a competing risk.

    Args:
        stratum, start: Each open item's stratum and age.
    """

    def __init__(self, events: Hazards, closings: Hazards, stratum: np.ndarray, start: Position) -> None:
        curve = _shared_curves(stratum, events.risk, closings.risk)
        curves = Curves.of(_by_curve(events, stratum, curve), _by_curve(closings, stratum, curve))
        self._first_cell = curve * events.table.shape[1]
        self._events = curves.events
        # Summed from the far end, so that a small tail is not the difference of two large sums.
        self._remaining = np.cumsum(curves.events[:, ::-1], axis=1)[:, ::-1].copy()
        self._remaining_now = self._remaining_at(start)
        cell = self._first_cell + start.band
        self._survival = np.maximum(curves.entering.take(cell) - start.passed * curves.ending.take(cell), _TINY)

    def chances(self, stop: Position) -> np.ndarray:
        """Each item's chance of an event between now and its own `stop`."""
        return np.clip((self._remaining_now - self._remaining_at(stop)) / self._survival, 0, 1)

    def _remaining_at(self, position: Position) -> np.ndarray:
        cell = self._first_cell + position.band
        return self._remaining.take(cell) - position.passed * self._events.take(cell)


def risks_of_scores(
    event_hazards: np.ndarray, closing_hazards: np.ndarray, stratum: np.ndarray, score: np.ndarray
) -> np.ndarray:
    """The multiple of its stratum's hazard that gives each item, on arrival, the chance that its score says."""
    risk = np.ones(len(score))
    for each in np.unique(stratum):
        is_in = stratum == each
        curves = Curves.of(np.outer(_RISK_GRID, event_hazards[each]), closing_hazards[each])
        log_chances = np.log(np.maximum(curves.events.sum(axis=1), _TINY))
        log_scores = np.log(np.maximum(score[is_in], _TINY))
        risk[is_in] = np.exp(np.interp(log_scores, log_chances, np.log(_RISK_GRID)))
    return risk


def _shared_curves(stratum: np.ndarray, *risks: np.ndarray) -> np.ndarray:
    """The number of each item's curve, counting from 0 with none left out."""
    key = stratum.astype(np.intp)
    for risk in risks:
        step = np.rint(np.log(risk.clip(_RISK_GRID[0], _RISK_GRID[-1])) / _RISK_STEP).astype(np.intp)
        step -= step.min(initial=0)
        key = key * (step.max(initial=0) + 1) + step
    return (np.cumsum(np.bincount(key) > 0) - 1)[key]


def _by_curve(hazards: Hazards, stratum: np.ndarray, curve: np.ndarray) -> np.ndarray:
    """Each curve's row of the table, times the mean risk of its items."""
    counts = np.bincount(curve)
    curve_stratum = np.zeros(len(counts), np.intp)
    curve_stratum[curve] = stratum
    mean_risk = np.bincount(curve, hazards.risk) / counts
    return hazards.table[curve_stratum] * mean_risk[:, None]
