"""What a threshold should reach, and the threshold that reaches it on held-out chances."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from belated.errors import InputError, cost_threshold, require_choice, require_number

# A precision counts as reached only among so many flagged rows, since the first few can all be right by luck.
_LEAST_FLAGGED = 5


class UnreachableError(InputError):
    """No threshold has the precision that was asked for."""


class HeldOut(NamedTuple):
    """Some rows' chances from models that did not see them, which rows are positive, and their weights."""

    chance: np.ndarray
    y: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True)
class Goal:
    """At most one of: costs, a recall, a precision and a budget. With none, `threshold` says what to do.

    Attributes:
        threshold: "f1" or "gmean" for the best of that figure, or a chance.
        recall, precision: The least that the flags should have.
        budget: The most that may be flagged, as a share of the rows.
    """

    threshold: str | float = "f1"
    miss_cost: float | None = None
    false_alarm_cost: float | None = None
    recall: float | None = None
    precision: float | None = None
    budget: float | None = None

    def __post_init__(self) -> None:
        if isinstance(self.threshold, str):
            require_choice("threshold", self.threshold, ("f1", "gmean"))
        else:
            require_number("threshold", self.threshold, 0, 1)
        for name, share in self._shares().items():
            require_number(name, share, 0, 1, ends=name != "budget")
            if share == 0:
                raise InputError(f"{name} must be above 0.")
        stated = [*self._shares(), *["costs"] * (self.by_cost is not None)]
        if len(stated) > 1:
            raise InputError(f"One threshold can't serve both {stated[0]} and {stated[1]}. Give one of them.")

    @property
    def by_cost(self) -> float | None:
        """The chance above which a flag costs less than a pass, if there are costs."""
        return cost_threshold(self.miss_cost, self.false_alarm_cost)

    @property
    def is_stated(self) -> bool:
        """Whether the user has asked for something that depends on which class is positive."""
        return self.by_cost is not None or bool(self._shares())

    def choose(self, held_out: HeldOut) -> float:
        """The threshold. A row is flagged if its chance is above it."""
        if self.by_cost is not None:
            return self.by_cost
        if self._shares():
            return self._reaching_share(Cuts(held_out))
        if self.threshold == "f1":
            return _best_f1(held_out)
        return _best_gmean(held_out) if isinstance(self.threshold, str) else self.threshold

    def _shares(self) -> dict[str, float]:
        named = {"recall": self.recall, "precision": self.precision, "budget": self.budget}
        return {name: share for name, share in named.items() if share is not None}

    def _reaching_share(self, cuts: Cuts) -> float:
        if self.recall is not None:
            return float(cuts.threshold[np.argmax(cuts.recall >= self.recall)])
        if self.budget is not None:
            return float(cuts.threshold[cuts.flagged <= self.budget][-1])
        is_enough = cuts.n_flagged >= min(_LEAST_FLAGGED, cuts.n_flagged[-1])
        is_reached = is_enough & (cuts.precision >= self.precision)
        if not is_reached.any():
            raise UnreachableError(
                f"No threshold reaches a precision of {self.precision:.0%} on held-out rows. "
                f"The best is {cuts.precision[is_enough].max():.1%}. Ask for less."
            )
        # Of the thresholds with the best recall, the highest.
        return float(cuts.threshold[is_reached][cuts.recall[is_reached].argmax()])


class Cuts:
    """Each threshold that flags another set of rows, from none of them to all, and what its flags come to.

    Attributes:
        n_flagged: The count of the flagged rows. `flagged`, `recall` and `precision` are weighted shares.
    """

    def __init__(self, held_out: HeldOut) -> None:
        chance, y, weights = held_out
        negated, places, counts = np.unique(-chance, return_inverse=True, return_counts=True)
        distinct = -negated
        flagged = np.append(0, np.cumsum(np.bincount(places, weights)))
        caught = np.append(0, np.cumsum(np.bincount(places, weights * y)))
        # Halfway to the next chance down, unless rounding would put that on the one above.
        halfway = np.minimum((distinct[:-1] + distinct[1:]) / 2, np.nextafter(distinct[:-1], 0))
        self.threshold = np.concatenate([[1.0], halfway, [0.0]])
        self.n_flagged = np.append(0, np.cumsum(counts))
        self.flagged = flagged / flagged[-1]
        self.recall = caught / caught[-1]
        self.precision = np.append(0, caught[1:] / flagged[1:])


def _expected_cuts(held_out: HeldOut) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From the highest down: the chances, the weight flagged, and the weight of positives expected among it.

    Chances stand in for labels, which are far noisier.
    """
    chance, _, weights = held_out
    order = np.argsort(-chance)
    return chance[order], np.cumsum(weights[order]), np.cumsum(weights[order] * chance[order])


def _best_f1(held_out: HeldOut) -> float:
    """At the best F1, a row is worth flagging if its chance passes half of it."""
    _, flagged, caught = _expected_cuts(held_out)
    return float(np.max(caught / (flagged + caught[-1])))


def _best_gmean(held_out: HeldOut) -> float:
    ordered, flagged, caught = _expected_cuts(held_out)
    false_alarms = flagged - caught
    best = np.argmax(caught * (false_alarms[-1] - false_alarms))
    return float(ordered[best : best + 2].mean())
