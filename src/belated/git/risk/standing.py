"""Where a change stands among those before it, and why."""

from typing import NamedTuple

import numpy as np

from belated.data.wording import counted
from belated.evaluation.metrics import auc
from belated.git.history.content import Content
from belated.git.labels.survey import LEAST_FIXED
from belated.git.risk.features import SIZE
from belated.git.risk.model import HORIZON, WAIT, Scored

BY_MODEL = "model"
BY_SIZE = "size"
PEERS = 1_000
# Percentile 0 is kept for what is known to be harmless.
_LOWEST_PERCENTILE = 1.0
_ALIKE = 100
_N_REASONS = 3
# Features that move together are one reason.
_THEMES = {
    "size": (
        "code_added",
        "characters",
        "calls",
        "assignments",
        "boilerplate",
        "largest_file",
        "code_replaced",
        "code_hunks",
    ),
    "logic": ("branches", "comparisons"),
    "heat": ("fix_heat", "file_heat"),
    "depth": ("deepest",),
    "fix": ("fix",),
    "version": ("version_lines",),
}


class Standing(NamedTuple):
    """Some fields of an `Advice`."""

    basis: str
    percentile: float | None
    score: float
    chance: float | None
    reasons: list[str]


def standing_of(scored: Scored, row: int, is_informed: bool, content: Content, unseen_lines: int) -> Standing:
    """How the item in a row ranks, and why. `unseen_lines` are those that it changes where mining saw no code."""
    score = float(scored.score[row])
    extent = _extent(content, unseen_lines)
    if not is_informed:
        percentile = _percentile(scored.items.history.features.column(SIZE), row)
        return Standing(BY_SIZE, percentile, score, None, [f"It {extent} of production code."])
    chance = _rate_among_the_like(scored, row) if scored.chance is None else float(scored.chance[row])
    reasons = _reasons(content, extent, scored.items.history.features.column("fix")[row], _effects(scored, row))
    return Standing(BY_MODEL, _percentile(scored.score, row), score, chance, reasons)


def track_record(scored: Scored, now: float, noun: str) -> str:
    """A sentence on how good a replay's scores were, for the items that add code and are old enough to judge."""
    history = scored.items.history
    judged = scored.is_informed() & (history.time + WAIT <= now) & (scored.items.added > 0)
    truth = history.event_time[judged] <= now
    ours = auc(truth, scored.score[judged])
    by_size = auc(truth, scored.items.added[judged])
    if ours is None or by_size is None or truth.sum() < LEAST_FIXED:
        return "Too few earlier scores are old enough to show how good they are here."
    sentence = f"On {len(truth):,} earlier {noun} this score had an AUC of {ours:.2f}, and size alone {by_size:.2f}."
    return sentence if round(ours, 2) >= round(by_size, 2) else f"{sentence} Here, size alone does better."


def _percentile(values: np.ndarray, row: int) -> float | None:
    """Among the latest rows before it, with ties as halves."""
    if row == 0:
        return None
    peers = values[max(row - PEERS, 0) : row]
    share_below = ((peers < values[row]).mean() + (peers <= values[row]).mean()) / 2
    return max(round(float(100 * share_below), 1), _LOWEST_PERCENTILE)


def _rate_among_the_like(scored: Scored, row: int) -> float | None:
    """For a model whose score is no chance: the rate of fixes among old items with the nearest scores."""
    time = scored.items.history.time
    event_time = scored.items.history.event_time
    old = np.flatnonzero(time + HORIZON < time[row])
    nearest_first = np.argsort(abs(scored.score[old] - scored.score[row]), kind="stable")
    alike = old[nearest_first[:_ALIKE]]
    return float(np.mean(event_time[alike] <= time[alike] + HORIZON)) if len(alike) == _ALIKE else None


def _effects(scored: Scored, row: int) -> dict[str, float]:
    """What each theme added to the log-odds. For a model that cannot tell, how unusual the item is in it."""
    if scored.reasons:
        return {theme: sum(scored.reasons[name][row] for name in names) for theme, names in _THEMES.items()}
    effects = {}
    for theme, names in _THEMES.items():
        above_median = (_percentile(scored.items.history.features.column(names[0]), row) or 0) - 50
        effects[theme] = -above_median if theme == "version" else above_median
    return effects


def _extent(content: Content, unseen_lines: int) -> str:
    """Such as "adds 12 lines", to be followed by "of code"."""
    if unseen_lines:
        return f"changes {counted(unseen_lines, 'line')}"
    if not content.code_added:
        return f"takes out {counted(int(content.code_deleted), 'line')}"
    if content.code_removed > content.code_added:
        return f"adds {int(content.code_added):,} and takes out {counted(int(content.code_deleted), 'line')}"
    return f"adds {counted(int(content.code_added), 'line')}"


def _reasons(content: Content, extent: str, is_fix: float, effects: dict[str, float]) -> list[str]:
    """The strongest themes, of those that are known to hold. `is_fix` is NaN if there is no message."""
    branches = counted(int(content.branches), "branch", "branches")
    logic = f"{branches} and {counted(int(content.comparisons), 'comparison')}" if content.comparisons else branches
    depth = counted(int(content.deepest), "column")
    size = f"it {extent} of code"
    if content.code_added:
        size += f", with {counted(int(content.calls), 'call')}"
    # Each theme's words for when it lowers the risk, and for when it raises it.
    words = {"size": (size.replace("it adds", "it adds only"), size)}
    if content.code_added:
        words["logic"] = (f"its code has little logic: {logic}", f"its code has {logic}")
        words["depth"] = (f"its code is flat, indented {depth} at most", f"its code is nested, indented up to {depth}")
        words["heat"] = (
            "few of its lines are in files that often need fixes",
            "it adds much to files that often need fixes",
        )
    if is_fix == 1:
        words["fix"] = ("it is a fix", "it is a fix, and fixes often need another")
    elif is_fix == 0:
        words["fix"] = ("it is no fix", "it is no fix")
    if content.version_lines:
        words["version"] = ("it touches version or copyright lines", "it touches version or copyright lines")
    strongest = sorted(words, key=lambda theme: -abs(effects[theme]))[:_N_REASONS]
    return [
        f"Higher: {words[theme][1]}." if effects[theme] > 0 else f"Lower: {words[theme][0]}." for theme in strongest
    ]
