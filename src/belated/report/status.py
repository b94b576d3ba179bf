"""A live run's summary, for people."""

from belated.data.durations import describe_duration, describe_time
from belated.evaluation.question import Question
from belated.live.summary import Period, Summary
from belated.report.live import alarm_lines, irregularities, whereabouts
from belated.report.streams import suspect_lines
from belated.report.terminal import figure, table

PERIOD_HEADINGS = ("period from", "items", "flagged", "judged", "events", "AUC", "baseline")


def as_lines(summary: Summary) -> list[str]:
    """The settings and counts, then the alarms, the verdict, the periods and any suspects."""
    lines = standing_lines(summary)
    lines += ["", *(alarm_lines(summary.alarms) or ["No alarms."])]
    lines += ["", *summary.verdict]
    if summary.periods:
        lines += ["", *table(PERIOD_HEADINGS, [period_row(period) for period in summary.periods])]
    return lines + suspect_lines(summary.as_document()["suspects"])


def standing_lines(summary: Summary) -> list[str]:
    """The settings, where the items stand, and any irregularities."""
    lines = [settings(summary)]
    if summary.clock is not None:
        lines.append(f"The latest item is dated {describe_time(summary.clock)}. {whereabouts(summary.counts)}")
    return lines + irregularities(summary.counts)


def settings(summary: Summary) -> str:
    """The model, its durations, and any budget or costs, as a sentence."""
    question = summary.question
    wait = describe_duration(question.wait)
    horizon = describe_duration(question.horizon)
    return f"The model is {summary.model}, with a wait of {wait} and a horizon of {horizon}.{_terms(question)}"


def _terms(question: Question) -> str:
    if question.budget:
        return f" It flags a budget of {100 * question.budget:g}%."
    if question.threshold is not None:
        miss = question.miss_cost or 1
        false_alarm = question.false_alarm_cost or 1
        return f" It flags by costs: {miss:g} for a miss and {false_alarm:g} for a false alarm."
    return ""


def period_row(period: Period) -> list[str]:
    counts = ("n/a" if count is None else f"{count:,}" for count in (period.judged, period.events))
    aucs = map(figure, (period.auc, period.baseline_auc))
    return [period.label, f"{period.items:,}", figure(period.flag_rate), *counts, *aucs]
