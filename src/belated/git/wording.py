"""Advice, backtests and explanations as lines of text or Markdown."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from belated.report.terminal import printable, table

if TYPE_CHECKING:
    from belated.git.advice import Advice
    from belated.git.backtest import Backtest

HEADINGS = {
    "auc": "AUC",
    "auc_like_size": "AUC among like sizes",
    "top_10": "bugs in the top 10% of commits",
    "lines_20": "bugs in 20% of the lines",
    "calibration_error": "calibration error at a year",
}
_HOW = {"blame": "it took out these lines:", "message": "by its message.", "config": "by the config file."}


def advice_lines(advice: "list[Advice]", trust: str) -> list[str]:
    lines = []
    for each in advice:
        lines += [f"{_short(each.id)}  {each.subject}", *(f"  {line}" for line in _findings(each, str)), ""]
    return [*lines, trust] if advice else ["There are no commits to score."]


def advice_markdown(advice: "list[Advice]", trust: str) -> list[str]:
    lines = ["### Commit risk", ""]
    for each in advice:
        lines += [
            f"- {_code(_short(each.id))} {_code(each.subject)}",
            *(f"  - {line}" for line in _findings(each, _code)),
        ]
    return [*lines, "", trust] if advice else [*lines, "There are no commits to score."]


def _findings(advice: "Advice", quote: Callable[[str], str]) -> list[str]:
    if advice.basis == "no code":
        return [f"Percentile 0. {advice.reasons[0]}"]
    if advice.percentile is None:
        standing = "No earlier commit adds code, so it has no percentile."
    else:
        standing = f"Percentile {int(advice.percentile)}{' by size' * (advice.basis == 'size')} in this repository."
    if advice.chance is not None:
        share = f"About {advice.chance:.0%}" if advice.chance >= 0.01 else "Under 1%"
        standing += f" {share} of changes like it need a fix within a year."
    return [standing, *advice.reasons, f"Read first: {', '.join(map(quote, advice.files))}"]


def _short(sha: str) -> str:
    return sha[:10]


def _code(text: str) -> str:
    """A code span, in which Markdown, HTML and mentions are all plain text."""
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    text = printable(text) or " "
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def backtest_summary(result: "Backtest") -> str:
    return (
        "{commits:,} commits: {judged:,} judged, of which {fixed:,} later needed a fix; {without_code:,} add no "
        "production code, {too_early:,} came before there was enough history, and {young:,} are too young."
    ).format(**result.counts)


def backtest_rows(result: "Backtest") -> list[list[str]]:
    def cell(name: str, key: str) -> str:
        value, margin = result.metrics[name].get(key), result.margins[name].get(key)
        if value is None:
            return "n/a"
        return f"{value:{'+' * (name == 'lead')}.3f}" + ("" if margin is None else f" ±{margin:.3f}")

    rows = [[heading, *(cell(name, key) for name in result.metrics)] for key, heading in HEADINGS.items()]
    return [["with 95% intervals", result.model, "baseline", "lead"], *rows]


def backtest_verdict(result: "Backtest") -> str:
    from belated.evaluation.verdicts import margin_verdict

    margins = {key: margin or 0.0 for key, margin in result.margins["lead"].items()}
    headings = {key: HEADINGS[key] for key in ("auc", "top_10")}
    sentences = margin_verdict(
        result.model, result.metrics["model"], "the baseline", result.metrics["baseline"], headings, margins
    )
    return sentences[0] if sentences else "There is too little history, or there are too few fixes, to judge a model."


def backtest_lines(result: "Backtest") -> list[str]:
    header, *rows = backtest_rows(result)
    baseline = "The baseline is the lines of production code added."
    return [backtest_summary(result), "", *table(header, rows), "", backtest_verdict(result), baseline]


def explanation_lines(story: dict[str, Any]) -> list[str]:
    lines = [_headline(story)]
    if story["fixes"]:
        lines.append(f"It needed a fix, first after {(story['event_time'] - story['time']) / 86_400:,.0f} days.")
    elif story["corrected"]:
        lines.append("The config file says that it is clean.")
    else:
        lines.append("No fix has blamed it so far." if story["code_added"] else "It adds no production code to blame.")
    for fix in story["fixes"]:
        lines += [
            "",
            f"Fixed by {_headline(fix)}",
            f"  Blamed {'since ' * (fix['by'] == 'blame')}{_HOW[fix['by']]}",
            *_quoted(fix),
        ]
    if story["is_fix"]:
        lines += ["", "It is a fix itself" + (", and blames:" if story["blames"] else ", but blames no commit.")]
    for culprit in story["blames"]:
        lines += [_headline(culprit), *_quoted(culprit)]
    return lines


def _headline(commit: dict[str, Any]) -> str:
    return f"{_short(commit['id'])}  {datetime.fromtimestamp(commit['time'], UTC):%Y-%m-%d}  {commit['subject']}"


def _quoted(link: dict[str, Any]) -> list[str]:
    return [f"    {line['path']}:{line['line']}: {line['text'].strip()}" for line in link["lines"]]
