"""What `belated tune` chose, and how that did on the rest of the stream."""

from collections.abc import Mapping
from typing import Any

from belated.evaluation import verdicts
from belated.evaluation.judge import BASELINE, Evaluation
from belated.report import streams
from belated.report.terminal import table


def as_lines(choice: Mapping[str, Any], early: Mapping[str, float], rest: Evaluation, is_default: bool) -> list[str]:
    """The options that were chosen, a table of how they did, and the verdict.

    Args:
        choice: The "model", "wait", "horizon" and "settings" that were chosen.
        early: The figures of "tuned" and "default" on the early part of the stream, where the choice was made.
        rest: How both did on the rest.
        is_default: Whether the choice is the default.
    """
    # The first footnote counts the skipped items, which here are just the early part.
    _, *footnotes = streams.footnotes(rest)
    return [
        _as_options(choice),
        "",
        *_figures(early, rest),
        "",
        streams.summary(rest),
        *_verdicts(rest, is_default),
        *footnotes,
    ]


def _as_options(choice: Mapping[str, Any]) -> str:
    options = [f"--{name} {choice[name]}" for name in ("model", "wait", "horizon")]
    options += [f"--set {name}={value}" for name, value in choice["settings"].items()]
    return " ".join(options)


def _figures(early: Mapping[str, float], rest: Evaluation) -> list[str]:
    key = rest.lead_metric
    heading = streams.headings(rest)[key]
    rows = [
        [name, verdicts.show_figure(key, early.get(name)), verdicts.show_figure(key, figures[key])]
        for name, figures in rest.metrics.items()
    ]
    return table(["", f"{heading}, early", f"{heading}, rest"], rows)


def _verdicts(rest: Evaluation, is_default: bool) -> list[str]:
    sentences = []
    if is_default:
        sentences.append("No candidate was clearly better than the default.")
    if not rest.has_enough_events:
        return sentences + verdicts.verdicts(rest)
    if not is_default:
        sentences.append(verdicts.comparison(rest, "tuned", "default", "default"))
    sentences.append(verdicts.comparison(rest, "tuned", BASELINE, "the baseline"))
    return sentences
