"""How a live run stands: its counts, its recent performance and its alarms."""

from typing import Any, NamedTuple

from belated.evaluation import metrics, verdicts
from belated.evaluation.groups import calendar_periods
from belated.evaluation.judge import BASELINE, Evaluation
from belated.evaluation.question import Question
from belated.live.alarms import Alarm
from belated.live.record import Record

_MOST_PERIODS = 24


class Period(NamedTuple):
    """The items of one calendar period, which `label` gives the start of.

    Attributes:
        judged, events: How many of its items are old enough to judge, and how many of those had an event; None if
            all are too young.
        auc, baseline_auc: On the judged items; None unless they hold both classes.
    """

    label: str
    items: int
    flag_rate: float
    judged: int | None = None
    events: int | None = None
    auc: float | None = None
    baseline_auc: float | None = None


class Summary(NamedTuple):
    """What `belated status` shows.

    Attributes:
        model: The model's name, as `--model` takes it.
        question: The wait and the horizon in seconds, and the budget or costs.
        clock: The latest item's time in Unix seconds; None before the first.
        counts: As `Monitor.counts` gives them.
        periods: The remembered items by calendar period, oldest first.
        verdict: Sentences on how the model has done beside its baseline.
        suspects: As `Monitor.suspects` gives them; none from a model that has none.
    """

    model: str
    question: Question
    clock: float | None
    counts: dict[str, int]
    periods: list[Period]
    verdict: list[str]
    alarms: list[Alarm]
    suspects: dict[str, float]

    @classmethod
    def of(
        cls, record: Record, size: str | None, counts: dict[str, int], alarms: list[Alarm], suspects: dict[str, float]
    ) -> Summary:
        """The baseline goes by the feature `size`, or finds its own."""
        if len(record.given) == 0:
            verdict = ["There are no items yet, so there is no verdict."]
            return cls(record.name, record.question, None, counts, [], verdict, alarms, suspects)
        evaluation = record.evaluate(size)
        clock = float(record.history.time[-1])
        periods = _periods(record, evaluation)
        return cls(record.name, record.question, clock, counts, periods, _verdict(evaluation), alarms, suspects)

    def as_document(self) -> dict[str, Any]:
        """The summary as strict JSON holds it. Durations and the clock are in seconds."""
        question = self.question
        terms = {name: getattr(question, name) for name in ("budget", "miss_cost", "false_alarm_cost")}
        return {
            "model": self.model,
            "wait": question.wait,
            "horizon": question.horizon,
            "clock": self.clock,
            **{name: None if value is None else float(value) for name, value in terms.items()},
            "counts": self.counts,
            "periods": [period._asdict() for period in self.periods],
            "verdict": self.verdict,
            "alarms": [alarm._asdict() for alarm in self.alarms],
            "suspects": [{"id": id, "chance": chance} for id, chance in self.suspects.items()],
        }


def _periods(record: Record, evaluation: Evaluation) -> list[Period]:
    """All the items by period, of which the evaluation has judged the first."""
    flag = record.given["flag"]
    periods = []
    for label, rows in calendar_periods(record.history.time, _MOST_PERIODS):
        period = Period(label, len(flag[rows]), float(flag[rows].mean()))
        truth = evaluation.truth[rows]
        if len(truth):
            period = period._replace(
                judged=len(truth),
                events=int(truth.sum()),
                auc=metrics.auc(truth, evaluation.contenders[record.name].score[rows]),
                baseline_auc=metrics.auc(truth, evaluation.contenders[BASELINE].score[rows]),
            )
        periods.append(period)
    return periods


def _verdict(evaluation: Evaluation) -> list[str]:
    """The verdict and its caveats. A live run need only wait for its items to age, so it is offered no other cure."""
    if evaluation.counts["judged"] == 0:
        return ["No item is old enough to judge yet, so there is no verdict."]
    return [*verdicts.verdicts(evaluation), *verdicts.caveats(evaluation)]
