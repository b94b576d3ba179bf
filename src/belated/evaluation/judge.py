"""Judge scores and flags beside the baseline, on the items that are old enough."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from belated.data import scratch
from belated.evaluation import contenders, groups, metrics
from belated.evaluation.contenders import Contender
from belated.evaluation.figures import Estimate, Figures, difference, log_losses, value_of
from belated.evaluation.groups import Group, Judged, Segments
from belated.evaluation.kinds import KindFigures, by_kind
from belated.evaluation.question import Question, within_horizon
from belated.stream.history import History
from belated.stream.strays import end_of_data

BASELINE = "baseline"
# With fewer judged items of either class than this, intervals cannot be trusted.
LEAST_OF_EACH_CLASS = 20


class Stakes(NamedTuple):
    """What else is known of each item, in time order: what it puts at stake, and its segment."""

    amount: np.ndarray | None = None
    segments: Segments | None = None


_NO_STAKES = Stakes()


@dataclass(frozen=True, repr=False)
class Evaluation:
    """How some models did, any rival, and the baseline. It is the `evaluation` of what `belated.evaluate` returns.

    Attributes:
        question: What was predicted, and on what terms.
        counts: They account for every item.
        metrics: By contender. A metric is None where the items leave it undefined.
        figures: The replicates behind those metrics that have intervals.
        baseline: The baseline's rule, in words.
        rival: The name of the contender that is someone else's score, if there is one.
        held: The share of the known events that came within the horizon.
        periods, segments, kinds: The figures for each period, each segment and each kind of event.
        end: When the data ends, in Unix seconds.
        notes: What the user should know besides.
        history, truth, contenders: The items that are old enough to judge, in time order, with any that are skipped.

    >>> import belated, pandas
    >>> X, time, event_time = belated.generate(3_000)
    >>> evaluation = belated.evaluate(pandas.DataFrame(X).assign(time=time, event_time=event_time)).evaluation
    >>> evaluation.models, evaluation.counts["items"]
    (['hindsight'], 3000)
    >>> lead = evaluation.lead("hindsight", "auc")
    >>> lead.low < lead.value < lead.high
    True
    """

    question: Question
    counts: dict[str, int]
    metrics: dict[str, dict[str, float | None]]
    figures: dict[str, Figures]
    baseline: str
    rival: str | None
    held: float | None
    periods: list[Group]
    segments: list[Group]
    kinds: list[KindFigures]
    history: History
    truth: np.ndarray
    contenders: Mapping[str, Contender]
    end: float
    stakes: Stakes
    notes: list[str] = field(default_factory=list)

    def __repr__(self) -> str:
        return f"Evaluation(counts={self.counts}, metrics={self.metrics})"

    @property
    def wait(self) -> float:
        return self.question.wait

    @property
    def horizon(self) -> float:
        return self.question.horizon

    @property
    def models(self) -> list[str]:
        """The contenders but for the baseline. A rival is last."""
        return [name for name in self.metrics if name != BASELINE]

    @property
    def lead_metric(self) -> str:
        return self.question.lead_metric(self.stakes.amount is not None)

    @property
    def has_enough_events(self) -> bool:
        return min(self.counts["events"], self.counts["judged"] - self.counts["events"]) >= LEAST_OF_EACH_CLASS

    @property
    def margins(self) -> dict[str, dict[str, float]]:
        """By model: half the 95% interval of its lead over the baseline, in G-mean and in AUC."""
        return {name: {key: self._margin(name, key) for key in ("gmean", "auc")} for name in self.models}

    def _margin(self, name: str, key: str) -> float:
        lead = self.lead(name, key)
        return (lead.high - lead.low) / 2

    def lead(self, name: str, key: str, over: str = BASELINE) -> Estimate:
        """One contender's figure less another's, with its 95% interval.

        Args:
            name, over: The two contenders.
            key: The figure, such as "auc", "average_precision" or "gmean".
        """
        if key != "gmean":
            return difference(self.figures[name], self.figures[over], key)
        ours = self.metrics[name][key]
        theirs = self.metrics[over][key]
        if ours is None or theirs is None or self.counts["judged"] < metrics.BLOCKS:
            return Estimate(np.nan, np.nan, np.nan)
        scratch.evict()
        our_flag = self.contenders[name].flag
        their_flag = self.contenders[over].flag
        margin = metrics.gmean_margin(self.truth, our_flag, their_flag, self.question.skip)
        return Estimate.around(ours - theirs, margin, least=-1, most=1)


def judge(
    history: History,
    models: Mapping[str, Contender],
    question: Question,
    size: str | None = None,
    rival: str | None = None,
    stakes: Stakes = _NO_STAKES,
) -> Evaluation:
    """Judge the contenders on items in time order. The baseline goes by the feature `size`, or finds its own."""
    end = end_of_data(history.time, history.event_time) if question.as_of is None else question.as_of
    baseline, rule = contenders.of_baseline(history, question, size)
    baseline = baseline.spilled(history)
    truth = question.labels(history, end)
    old_enough = slice(len(truth))
    judged_rows = slice(min(question.skip, len(truth)), len(truth))
    everyone = {**models, BASELINE: baseline}
    amount = None if stakes.amount is None else stakes.amount[judged_rows]
    judged = Judged(
        history.time[judged_rows],
        truth[judged_rows],
        amount,
        {name: each.select(judged_rows) for name, each in everyone.items()},
    )
    whole = judged.group("", slice(None), question)
    ended = within_horizon(history, question.horizon, end)[question.skip : len(truth)]
    if question.is_papers:  # a chance is still that of an event within the horizon
        for name, each in judged.contenders.items():
            whole.figures[name] |= log_losses(ended, each.select(slice(len(ended))).chance)
    counts = {
        "items": len(history.time),
        "skipped": min(question.skip, len(history.time)),
        "young": max(len(history.time) - max(len(truth), question.skip), 0),
        "judged": whole.items,
        "events": whole.events,
        "young_for_calibration": whole.items - len(ended),
    }
    measured = {}
    for name, each in everyone.items():
        scratch.evict()
        measured[name] = metrics.measure(truth, each.score[old_enough], each.flag[old_enough], question.skip)
        measured[name] |= {key: value_of(replicates) for key, replicates in whole.figures[name].items()}
        chance = judged.contenders[name].score[: len(ended)]
        measured[name]["calibration_error"] = metrics.calibration_error(ended, chance) if each.is_calibrated else None
    scratch.evict()
    segments = stakes.segments and stakes.segments._replace(places=stakes.segments.places[judged_rows])
    event_times = history.event_time[~np.isnan(history.event_time)]
    delays = history.delays()[event_times <= end]
    return Evaluation(
        question=question,
        counts=counts,
        metrics=measured,
        figures=whole.figures,
        baseline=rule,
        rival=rival,
        held=float(np.mean(delays <= question.horizon)) if len(delays) else None,
        periods=groups.by_period(judged, question),
        segments=groups.by_segment(judged, segments, question) if segments else [],
        kinds=by_kind(history, models, BASELINE, question, end, size),
        history=history.select(old_enough),
        truth=truth,
        contenders={name: each.select(old_enough) for name, each in everyone.items()},
        end=end,
        stakes=stakes,
    )
