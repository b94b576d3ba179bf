"""An evaluation of stream models, for people and for programs."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from belated.data.durations import describe_duration
from belated.data.wording import counted
from belated.evaluation import verdicts
from belated.evaluation.figures import Estimate, difference, estimate, value_of
from belated.evaluation.groups import Group
from belated.evaluation.judge import BASELINE, Evaluation
from belated.evaluation.question import TOP_SHARE
from belated.evaluation.verdicts import show_figure
from belated.learners.reasons import Reasons
from belated.report.reasons import reason_columns
from belated.report.terminal import figure, table
from belated.stream.reading import Stream


def as_lines(evaluation: Evaluation) -> list[str]:
    """What was predicted, how well and beside what; then the figures; then how they were taken."""
    lines = [summary(evaluation), *verdicts.verdicts(evaluation), *beside(evaluation)]
    for rows in (as_rows(evaluation), kind_rows(evaluation), segment_rows(evaluation), period_rows(evaluation)):
        if len(rows) > 1 and evaluation.counts["judged"]:
            lines += ["", *table(rows[0], rows[1:])]
    return [*lines, "", *footnotes(evaluation)]


def summary(evaluation: Evaluation) -> str:
    """A sentence on what was predicted, and on how many items it was judged."""
    counts = evaluation.counts
    what = (
        "any event, as in the ODaSC paper"
        if evaluation.question.is_papers
        else f"an event within {describe_duration(evaluation.horizon)}"
    )
    share = f" ({counts['events'] / counts['judged']:.1%})" if counts["judged"] else ""
    return (
        f"Predicting {what}: {counted(counts['judged'], 'item')} judged, of which {counts['events']:,}{share} had one."
    )


def beside(evaluation: Evaluation) -> list[str]:
    """What the models were set beside, and what should temper the verdict."""
    if not evaluation.has_enough_events:
        return evaluation.notes
    question = evaluation.question
    terms = ""
    if question.budget:
        terms = ", with the same budget"
    elif question.threshold:
        terms = ", with the same costs"
    rule = "Its rule" if question.is_papers else "Its latest rule"
    sentences = [f"The baseline goes by one feature alone{terms}. {rule} is: {evaluation.baseline}."]
    if question.threshold is not None:
        cost, policy = verdicts.constant_cost(evaluation)
        sentences.append(f"Flagging {policy} would cost {show_figure('cost', cost)}.")
    return [*sentences, *verdicts.caveats(evaluation), *evaluation.notes]


def footnotes(evaluation: Evaluation) -> list[str]:
    """A line on the items and the durations, and under the paper's protocol a line on that."""
    counts = evaluation.counts
    question = evaluation.question
    horizon = describe_duration(question.horizon)
    parts = []
    if counts["skipped"]:
        parts.append(f"{counts['skipped']:,} were skipped")
    if counts["young"]:
        parts.append(f"{counts['young']:,} are too young to judge")
    notes = [f"Of {counted(counts['items'], 'item')}, {' and '.join(parts) or 'all were judged'}."]
    if evaluation.held is not None:
        notes.append(f"The horizon of {horizon} holds {evaluation.held:.0%} of the known events.")
    notes.append(f"The wait is {describe_duration(question.wait)}.")
    if not question.is_papers:
        return [" ".join(notes)]
    protocol = "The preset keeps the paper's protocol: any event counts, and an item is judged once its wait has ended."
    return [" ".join(notes), f"{protocol} Calibration and log loss are for an event within {horizon}."]


def headings(evaluation: Evaluation) -> dict[str, str]:
    """The figures to show, with the one that the verdict goes by first."""
    question = evaluation.question
    top = f"top {100 * (question.budget or TOP_SHARE):g}%"
    shown = {"auc": "AUC", "average_precision": "avg precision"}
    shown |= {} if question.is_papers else {"log_loss": "log loss"}
    if question.budget:
        shown |= {"precision_at_budget": f"precision, {top}", "recall_at_budget": f"recall, {top}"}
    shown |= {"flagged": "flagged", "precision": "precision", "recall": "recall"}
    if evaluation.stakes.amount is not None:
        shown |= {"amount_caught": "money flagged", "amount_at_budget": f"money, {top}"}
    if question.threshold is not None:
        shown["cost"] = "cost"
    elif not question.budget:
        shown["gmean"] = "G-mean"
    if any(each.is_calibrated for each in evaluation.contenders.values()):
        shown["calibration_error"] = "calibration"
    return {evaluation.lead_metric: shown[evaluation.lead_metric]} | shown


def as_rows(evaluation: Evaluation) -> list[list[str]]:
    shown = headings(evaluation)
    rows = [[name, *(show_figure(key, figures[key]) for key in shown)] for name, figures in evaluation.metrics.items()]
    return [["model", *shown.values()], *rows]


def period_rows(evaluation: Evaluation) -> list[list[str]]:
    return _group_rows(evaluation, "period from", evaluation.periods if len(evaluation.periods) > 1 else [])


def segment_rows(evaluation: Evaluation) -> list[list[str]]:
    segments = evaluation.stakes.segments
    return _group_rows(evaluation, segments.name if segments else "", evaluation.segments)


def kind_rows(evaluation: Evaluation) -> list[list[str]]:
    """For each kind of event: how many came, how many the first model expected, and how well each contender ranks."""
    first, *others = evaluation.metrics
    rows = [
        [
            group.label,
            f"{group.events:,}",
            f"{expected[first]:,.0f}" if first in expected else figure(None),
            figure(value_of(group.figures[first]["average_precision"])),
            *(figure(value_of(figures["auc"])) for figures in group.figures.values()),
        ]
        for group, expected in evaluation.kinds
    ]
    return [["kind", "events", "expected", "avg precision", f"AUC: {first}", *others], *rows]


def group_metric(evaluation: Evaluation) -> str:
    """The figure to show for a period or a segment. Flags are judged as set, since a budget is not spent evenly."""
    by_flags = {"recall_at_budget": "recall", "amount_at_budget": "amount_caught", "cost": "cost"}
    has_budget_or_costs = evaluation.question.budget or evaluation.question.threshold
    return by_flags[evaluation.lead_metric] if has_budget_or_costs else "auc"


def as_document(evaluation: Evaluation) -> dict[str, Any]:
    """The document of `belated evaluate --json`."""
    question = evaluation.question
    return {
        "wait_seconds": question.wait,
        "horizon_seconds": question.horizon,
        "label": "any event" if question.is_papers else "an event within the horizon",
        **evaluation.counts,
        "share_of_events_within_horizon": evaluation.held,
        "lead_metric": evaluation.lead_metric,
        "models": {name: _describe_model(evaluation, name) for name in evaluation.models},
        "baseline": {"rule": evaluation.baseline, **_describe(evaluation, BASELINE)},
        "verdicts": verdicts.verdicts(evaluation),
        "notes": [*verdicts.caveats(evaluation), *evaluation.notes, *footnotes(evaluation)[1:]],
        "periods": [{"from": group.label, **_describe_group(group)} for group in evaluation.periods],
        "segments": [{"segment": group.label, **_describe_group(group)} for group in evaluation.segments],
        "kinds": [
            {"kind": each.group.label, "expected": each.expected, **_describe_group(each.group)}
            for each in evaluation.kinds
        ],
    }


def prediction_columns(
    stream: Stream, score: np.ndarray, flag: np.ndarray, reasons: Reasons | None, by_kind: Mapping[str, np.ndarray]
) -> dict[str, Any]:
    """The columns of `--predictions`, with a row for each item of the stream."""
    ids = {} if stream.ids is None else {"id": stream.ids}
    return {
        "row": stream.rows,
        "score": score,
        "flag": flag,
        **ids,
        **{f"score_{kind}": chances for kind, chances in by_kind.items()},
        **(_reason_columns(reasons, stream) if reasons else {}),
    }


def suspect_lines(suspects: Sequence[Mapping[str, Any]]) -> list[str]:
    """The table of `--suspects` under its heading; nothing if there are none."""
    if not suspects:
        return []
    rows = [[figure(cell) if key == "chance" else str(cell) for key, cell in each.items()] for each in suspects]
    return [
        "",
        "The presumed negatives most likely to be hiding an event:",
        *table(list(suspects[0]), rows, left=len(suspects[0]) - 1),
    ]


def _reason_columns(reasons: Reasons, stream: Stream) -> dict[str, list[str]]:
    """With the history behind each effect, where there is one."""
    has_notes = reasons.has_notes().tolist()

    def history(row: int, name: str, sign: float) -> str | None:
        return reasons.phrase(row, name, sign, stream.text_of) if has_notes[row] else None

    return reason_columns(reasons, history)


def _group_rows(evaluation: Evaluation, heading: str, groups: list[Group]) -> list[list[str]]:
    key = group_metric(evaluation)
    first, *others = evaluation.metrics
    rows = [
        [
            group.label,
            f"{group.items:,}",
            f"{group.events:,}",
            figure(value_of(group.figures[first]["flagged"])),
            *(show_figure(key, value_of(figures[key])) for figures in group.figures.values()),
        ]
        for group in groups
    ]
    return [[heading, "items", "events", "flagged", f"{headings(evaluation)[key]}: {first}", *others], *rows]


def _describe(evaluation: Evaluation, name: str) -> dict[str, Any]:
    figures = evaluation.figures[name] if evaluation.has_enough_events else {}
    intervals = {key: estimate(figures, key) for key in figures}
    defined = {key: [each.low, each.high] for key, each in intervals.items() if math.isfinite(each.low)}
    return {**evaluation.metrics[name], "intervals": defined}


def _describe_model(evaluation: Evaluation, name: str) -> dict[str, Any]:
    keys = ["gmean", *evaluation.figures[name]] if evaluation.has_enough_events else []
    described = _describe(evaluation, name) | {"lead": _leads({key: evaluation.lead(name, key) for key in keys})}
    if evaluation.rival not in (None, name):
        described["lead_over_rival"] = _leads({key: evaluation.lead(name, key, str(evaluation.rival)) for key in keys})
    return described


def _describe_group(group: Group) -> dict[str, Any]:
    values = {name: {key: value_of(each) for key, each in figures.items()} for name, figures in group.figures.items()}
    baseline = values.pop(BASELINE)
    models = {
        name: {**figures, "lead": _leads({"auc": difference(group.figures[name], group.figures[BASELINE], "auc")})}
        for name, figures in values.items()
    }
    return {"items": group.items, "events": group.events, "models": models, "baseline": baseline}


def _leads(leads: Mapping[str, Estimate]) -> dict[str, Any]:
    return {
        key: {"difference": lead.value, "interval": [lead.low, lead.high]}
        for key, lead in leads.items()
        if math.isfinite(lead.low)
    }
