"""The question that scores are judged on."""

from dataclasses import dataclass

import numpy as np

from belated.errors import cost_threshold
from belated.stream.history import History

# With no budget, "the top" of a ranking is this share of the items.
TOP_SHARE = 0.1


@dataclass(frozen=True)
class Question:
    """Will an item have its event within `horizon`? Durations and times are in seconds.

    Attributes:
        budget, miss_cost, false_alarm_cost: How flags are set, for the baseline as for the models.
        skip: So many first items are not judged.
        as_of: When the data ends; by default, at its latest time.
        is_papers: The ODaSC paper's protocol instead: any event counts, and an item is judged once its wait has ended.
    """

    wait: float
    horizon: float
    budget: float | None = None
    miss_cost: float | None = None
    false_alarm_cost: float | None = None
    skip: int = 0
    as_of: float | None = None
    is_papers: bool = False

    @property
    def threshold(self) -> float | None:
        """The chance above which a flag costs less than a pass, if there are costs."""
        return cost_threshold(self.miss_cost, self.false_alarm_cost)

    def lead_metric(self, has_amounts: bool) -> str:
        """The figure that the user's options point to."""
        if self.threshold is not None:
            return "cost"
        if has_amounts:
            return "amount_at_budget"
        if self.budget:
            return "recall_at_budget"
        return "gmean" if self.is_papers else "auc"

    def labels(self, history: History, end: float) -> np.ndarray:
        """The truth for the first items of a history in time order: those that are old enough to judge."""
        if self.is_papers:
            return (history.event_time <= end)[history.time + self.wait <= end]
        return within_horizon(history, self.horizon, end)


def within_horizon(history: History, horizon: float, end: float) -> np.ndarray:
    """Whether the event came within the horizon, for the first items, whose horizon has ended."""
    deadline = history.time + horizon
    return (history.event_time <= deadline)[deadline <= end]
