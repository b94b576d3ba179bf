"""What `belated tune` chose, and how that did on the rest of the stream."""

from collections.abc import Mapping
from typing import Any

from belated.evaluation import verdicts
from belated.evaluation.judge import BASELINE, Evaluation
from belated.report import streams
from belated.report.terminal import table


def as_lines(choice: Mapping[str, Any], early: Mapping[str, float], rest: Evaluation, is_default: bool) -> list[str]:
    """`early` and `rest` have the figures of "tuned" and of "default"."""
    flags = [f"--{name} {choice[name]}" for name in ("model", "wait", "horizon")]
    flags += [f"--set {name}={value}" for name, value in choice["settings"].items()]
    key = rest.lead_metric
    heading = streams.headings(rest)[key]
    rows = [
        [name, verdicts.show_figure(key, early.get(name)), verdicts.show_figure(key, figures[key])]
        for name, figures in rest.metrics.items()
    ]
    sentences = ["No candidate was clearly better than the default."] * is_default
    if rest.has_enough_events:
        others = {BASELINE: "the baseline"} if is_default else {"default": "default", BASELINE: "the baseline"}
        sentences += [verdicts.comparison(rest, "tuned", other, called) for other, called in others.items()]
    else:
        sentences += verdicts.verdicts(rest)
    figures = table(["", f"{heading}, early", f"{heading}, rest"], rows)
    return [" ".join(flags), "", *figures, "", streams.summary(rest), *sentences, *streams.footnotes(rest)[1:]]
