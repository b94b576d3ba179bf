"""A cross-validation of table models, for people and for programs."""

from belated.evaluation.verdicts import margin_verdict
from belated.report.terminal import table
from belated.tabular.crossval import BASELINES, CrossValidation

HEADINGS = {"auc": "AUC", "f1": "F1", "pd": "PD", "precision": "precision", "gmean": "G-mean"}


def as_lines(result: CrossValidation) -> list[str]:
    header, *rows = as_rows(result)
    return [summary(result), "", *table(header, rows), "", *verdicts(result)]


def as_rows(result: CrossValidation) -> list[list[str]]:
    rows = [
        [name, *(f"{result.means[name][key]:.3f} ±{result.margins[name][key]:.3f}" for key in HEADINGS)]
        for name in result.means
    ]
    return [["model", *HEADINGS.values()], *rows]


def summary(result: CrossValidation) -> str:
    return (
        f"{result.rows:,} rows, of which {result.positives:,} are positive and {result.repeated:,} repeat another. "
        f"{result.repeats} repeats of {result.folds} folds, with 95% intervals."
    )


def as_document(result: CrossValidation) -> dict[str, object]:
    def figures(name: str) -> dict[str, object]:
        means, margins = result.means[name], result.margins[name]
        intervals = {key: [max(0, means[key] - margins[key]), min(1, means[key] + margins[key])] for key in means}
        return {**means, "intervals": intervals}

    return {
        **{key: getattr(result, key) for key in ("rows", "positives", "repeated", "folds", "repeats")},
        "models": {name: figures(name) for name in result.means if name not in BASELINES},
        "baselines": {name: figures(name) for name in BASELINES},
        "verdicts": verdicts(result),
    }


def verdicts(result: CrossValidation) -> list[str]:
    """Each model against the baseline with the better AUC."""
    rival = max(BASELINES, key=lambda name: result.means[name]["auc"])
    return [
        sentence
        for name, means in result.means.items()
        if name not in BASELINES
        for sentence in margin_verdict(
            name, means, f"the {rival} baseline", result.means[rival], {"auc": "AUC", "f1": "F1"}
        )
    ]
