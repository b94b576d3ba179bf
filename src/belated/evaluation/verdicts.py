"""The sentences that say who did better. A lead that chance could explain is never called a win."""

import math
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from belated.data.durations import describe_duration
from belated.evaluation.figures import LOWER_IS_BETTER, Estimate, estimate, value_of
from belated.evaluation.judge import BASELINE, LEAST_OF_EACH_CLASS, Evaluation
from belated.evaluation.metrics import CHANCE_AUC
from belated.evaluation.question import TOP_SHARE, Question

# A decay is named when the AUC of the last third of the periods lies this far below the rest's, beyond chance.
_LEAST_DECAY = 0.02


class ConstantPolicy(NamedTuple):
    """Flagging everything, or nothing: what it costs, and what it flags, in words such as "every item"."""

    cost: float
    flagged: str


class Lead(NamedTuple):
    """One contender beside another in one figure, which has a `key` and is `called` something."""

    name: str
    other: str
    key: str
    called: str
    ours: float | None
    theirs: float | None
    difference: Estimate

    def sentence(self, shortfall: str | None) -> str:
        """Who did better. A `shortfall` is a clause that says why being ahead would be no win."""
        name, other, key, called, ours, theirs, difference = self
        figures = f"{show_figure(key, ours)} against {show_figure(key, theirs)}"
        figures += f" (difference {show_interval(key, difference)})"
        is_higher = difference.low > 0
        is_lower = difference.high < 0
        if not (is_higher or is_lower):
            return f"The data can't tell {name} from {other} in {called}: {figures}."
        if is_higher == (key in LOWER_IS_BETTER):
            return f"{name} loses to {other} in {called}: {figures}."
        if shortfall:
            return f"{name} is ahead of {other} in {called}, {figures}, but {shortfall}."
        return f"{name} beats {other} in {called}: {figures}."


def verdicts(evaluation: Evaluation) -> list[str]:
    """For each model, a sentence against the baseline and one against any rival; or why there can be none."""
    if not evaluation.has_enough_events:
        return [_why_no_verdict(evaluation)]
    others = {BASELINE: "the baseline"} | ({evaluation.rival: evaluation.rival} if evaluation.rival else {})
    return [
        comparison(evaluation, name, other, called)
        for name in evaluation.models
        if name != evaluation.rival
        for other, called in others.items()
    ]


def comparison(evaluation: Evaluation, name: str, other: str, other_called: str) -> str:
    """One contender against another, in the figure that the user's options point to."""
    key = evaluation.lead_metric
    lead = evaluation.lead(name, key, other)
    what = metric_name(evaluation.question, key)
    if math.isnan(lead.low):
        return f"The events are too bunched in time to compare {name} with {other_called} in {what}."
    ours = evaluation.metrics[name][key]
    theirs = evaluation.metrics[other][key]
    return Lead(name, other_called, key, what, ours, theirs, lead).sentence(_no_better_than_nothing(evaluation, name))


def caveats(evaluation: Evaluation) -> list[str]:
    """Who does no better than chance, and who has lately done worse."""
    if not evaluation.has_enough_events:
        return []
    sentences = []
    for name in evaluation.metrics:
        auc = estimate(evaluation.figures[name], "auc")
        if sentence := chance_caveat("The baseline" if name == BASELINE else name, auc):
            sentences.append(sentence)
        elif name not in (BASELINE, evaluation.rival) and (decay := _decay(evaluation, name)):
            sentences.append(decay)
    return sentences


def chance_caveat(called: str, auc: Estimate) -> str | None:
    if auc.low > CHANCE_AUC:
        return None
    return f"{called} does no better than chance: its AUC is {auc.value:.3f}{_span(auc)}."


def metric_name(question: Question, key: str) -> str:
    """What a sentence calls the figure with this key."""
    top = f"{100 * (question.budget or TOP_SHARE):g}%"
    names = {
        "auc": "AUC",
        "average_precision": "average precision",
        "gmean": "G-mean",
        "cost": "total cost",
        "recall_at_budget": f"recall at a budget of {top}",
        "amount_at_budget": f"money caught in the top {top}",
    }
    return names[key]


def show_figure(key: str, value: float | None, sign: str = "") -> str:
    """The value of the figure with this key, as text. With `sign="+"`, a positive one shows its sign too."""
    if value is None or math.isnan(value):
        return "n/a"
    if key != "cost":
        return f"{value:{sign}.3f}"
    decimals = 0 if abs(value) >= 100 else 2
    return f"{value:{sign},.{decimals}f}"


def show_interval(key: str, lead: Estimate) -> str:
    show = partial(show_figure, key, sign="+")
    return f"{show(lead.value)}, 95% interval {show(lead.low)} to {show(lead.high)}"


def margin_verdict(
    name: str,
    own: Mapping[str, float | None],
    rival_name: str,
    rival: Mapping[str, float | None],
    headings: Mapping[str, str],
    margins: Mapping[str, float] | None,
) -> list[str]:
    """One sentence on several metrics, with half the 95% interval of each lead; none if they are all undefined."""
    leads_by_verb: dict[str, list[str]] = {}
    for key, heading in headings.items():
        ours = own[key]
        theirs = rival[key]
        if ours is not None and theirs is not None:
            lead = round(ours - theirs, 3)  # as it is shown
            is_within_margin = margins and abs(ours - theirs) <= margins[key]
            verb = "can't be told from" if is_within_margin else _verb_for(lead)
            margin = f" ±{margins[key]:.3f}" if margins else ""
            leads_by_verb.setdefault(verb, []).append(f"{heading} ({lead:+z.3f}{margin})")
    clauses = [f"{verb} {rival_name} in {' and '.join(leads)}" for verb, leads in leads_by_verb.items()]
    return [f"{name} {', and '.join(clauses)}."] if clauses else []


def _verb_for(lead: float) -> str:
    if lead > 0:
        return "beats"
    return "loses to" if lead < 0 else "ties with"


def _why_no_verdict(evaluation: Evaluation) -> str:
    counts = evaluation.counts
    question = evaluation.question
    option, length = ("wait", question.wait) if question.is_papers else ("horizon", question.horizon)
    if counts["judged"] == 0:
        cure = f"Shorten the {option} from {describe_duration(length)}" if counts["young"] else "Skip fewer items"
        return f"No item is left to judge, so there is no verdict. {cure}."
    is_short_of_events = counts["events"] < LEAST_OF_EACH_CLASS
    count = counts["events"] if is_short_of_events else counts["judged"] - counts["events"]
    having = "had an event" if is_short_of_events else "had none"
    return (
        f"There are too few {'events' if is_short_of_events else 'items without an event'} for a verdict: "
        f"{count:,} of the judged items {having}, and it takes {LEAST_OF_EACH_CLASS}."
    )


def _no_better_than_nothing(evaluation: Evaluation, name: str) -> str | None:
    auc = estimate(evaluation.figures[name], "auc")
    if evaluation.lead_metric != "cost":
        return shortfall_of(auc)
    return shortfall_of(auc, evaluation.metrics[name]["cost"] or 0.0, constant_cost(evaluation))


def shortfall_of(auc: Estimate, cost: float = 0.0, constant: ConstantPolicy | None = None) -> str | None:
    """Why a lead over a poor rival would be no win. With costs, `constant` is from `cheaper_constant`."""
    if not auc.low > CHANCE_AUC:
        return "it ranks no better than chance"
    if constant and cost >= constant.cost:
        return f"flagging {constant.flagged} costs only {show_figure('cost', constant.cost)}"
    return None


def constant_cost(evaluation: Evaluation) -> ConstantPolicy:
    counts = evaluation.counts
    return cheaper_constant(evaluation.question, counts["events"], counts["judged"] - counts["events"], "item")


def cheaper_constant(question: Question, positives: float, negatives: float, noun: str) -> ConstantPolicy:
    """The cost of flagging everything or nothing, whichever is less, and which that is."""
    none = ConstantPolicy((question.miss_cost or 1) * positives, f"no {noun}")
    every = ConstantPolicy((question.false_alarm_cost or 1) * negatives, f"every {noun}")
    return min(none, every)


def _span(figure: Estimate) -> str:
    return "" if math.isnan(figure.low) else f" (95% interval {figure.low:.3f} to {figure.high:.3f})"


def _decay(evaluation: Evaluation, name: str) -> str | None:
    periods = [
        period
        for period in evaluation.periods
        if min(period.events, period.items - period.events) >= LEAST_OF_EACH_CLASS
    ]
    aucs = [estimate(period.figures[name], "auc") for period in periods]
    n_late = len(periods) // 3
    if n_late == 0 or any(value_of(period.figures[name]["auc"]) is None for period in periods):
        return None
    early = _pooled(aucs[:-n_late])
    late = _pooled(aucs[-n_late:])
    margin = math.hypot(early.high - early.value, late.high - late.value)
    if not early.value - late.value > margin + _LEAST_DECAY:
        return None
    since = periods[-n_late].label
    return f"{name} has done worse lately: an AUC of {late.value:.3f} from {since}, and {early.value:.3f} before."


def _pooled(estimates: list[Estimate]) -> Estimate:
    """The mean of independent estimates."""
    margins = np.array([(each.high - each.low) / 2 for each in estimates])
    mean = float(np.mean([each.value for each in estimates]))
    return Estimate.around(mean, float(np.linalg.norm(margins)) / len(estimates), -math.inf, math.inf)
