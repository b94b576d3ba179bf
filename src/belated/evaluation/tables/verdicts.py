"""The sentences that say whether a table model did better than the baselines."""

import math

import numpy as np

from belated.evaluation.figures import LOWER_IS_BETTER
from belated.evaluation.judge import LEAST_OF_EACH_CLASS
from belated.evaluation.tables.crossval import CrossValidation
from belated.evaluation.tables.figures import question_of
from belated.evaluation.verdicts import ConstantPolicy, Lead, chance_caveat, cheaper_constant, metric_name, shortfall_of
from belated.tabular.baselines import BASELINES

# A goal counts as missed by more than this share of it, or by more than its interval allows.
_TOLERANCE = 0.1


def lead_metric(result: CrossValidation) -> str:
    """The figure that the user's options point to."""
    if result.goal.recall or result.goal.precision:
        return "average_precision"
    return question_of(result.goal).lead_metric(has_amounts=False)


def best_baseline(result: CrossValidation) -> str:
    key = lead_metric(result)
    best = min if key in LOWER_IS_BETTER else max
    return best(BASELINES, key=lambda name: result.estimate(name, key).value)


def verdicts(result: CrossValidation) -> list[str]:
    """For each model, a sentence against the better baseline; or why there can be none."""
    if why := _why_no_verdict(result):
        return [why]
    key = lead_metric(result)
    rival = best_baseline(result)
    called = metric_name(question_of(result.goal), key)
    sentences = []
    for name in result.models:
        ours = result.estimate(name, key).value
        theirs = result.estimate(rival, key).value
        lead = Lead(name, f"the {rival} baseline", key, called, ours, theirs, result.lead(name, rival, key))
        constant = _constant_cost(result) if key == "cost" else None
        sentences.append(lead.sentence(shortfall_of(result.estimate(name, "auc"), ours, constant)))
    return sentences


def caveats(result: CrossValidation) -> list[str]:
    """Who does no better than chance, and whose threshold missed its goal."""
    if _why_no_verdict(result):
        return []
    by_chance = (chance_caveat(name, result.estimate(name, "auc")) for name in result.models)
    by_goal = (_missed_goal(result, name) for name in result.models)
    return [sentence for sentence in (*by_chance, *by_goal) if sentence]


def _why_no_verdict(result: CrossValidation) -> str | None:
    truth = result.table.is_positive[result.first_repeat.rows]
    for count, noun in ((np.count_nonzero(truth), "positive"), (np.count_nonzero(~truth), "negative")):
        if count < LEAST_OF_EACH_CLASS:
            return (
                f"There are too few {noun} rows for a verdict: {count} were judged, and it takes {LEAST_OF_EACH_CLASS}."
            )
    if math.isnan(result.estimate(BASELINES[0], "auc").low):
        return "Only one period could be judged, and a verdict takes two."
    return None


def _constant_cost(result: CrossValidation) -> ConstantPolicy:
    weights = result.table.weights_or_ones()
    rows = result.first_repeat.rows
    share = np.average(result.table.is_positive[rows], weights=weights[rows])
    return cheaper_constant(question_of(result.goal), share * weights.sum(), (1 - share) * weights.sum(), "row")


def _missed_goal(result: CrossValidation, name: str) -> str | None:
    for called, key, wanted in (
        ("recall", "pd", result.goal.recall),
        ("precision", "precision", result.goal.precision),
    ):
        reached = result.estimate(name, key)
        if wanted and min(reached.value / (1 - _TOLERANCE), reached.high) < wanted:
            sentence = f"{name} falls short of a {called} of {wanted:.0%}: on new rows it has {reached.value:.0%}."
            if n_silent := np.count_nonzero(result.figures[name]["flagged"] == 0):
                sentence += f" In {n_silent} of {result.folds * result.repeats} folds it flagged nothing."
            return sentence
    return None
