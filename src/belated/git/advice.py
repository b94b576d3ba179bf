"""What to tell an engineer about a commit: where it ranks, why, and what to read first."""

from dataclasses import dataclass, field

import numpy as np

from belated.evaluation.metrics import auc
from belated.git.content import Content
from belated.git.project import Project
from belated.git.risk import HORIZON, LEAST_COMMITS, LEAST_FIXED, SIZE, WAIT, Scored, score_eras
from belated.git.store import Touched
from belated.git.timeline import Landed

PEERS = 1_000
_ALIKE = 100
# Features that move together are one reason.
_THEMES = {
    "size": ("code_added", "characters", "calls", "assignments", "boilerplate"),
    "hunks": ("code_hunks",),
    "heat": ("fix_heat", "file_heat"),
    "depth": ("deepest",),
    "fix": ("fix",),
    "version": ("version_lines",),
}


@dataclass(frozen=True)
class Advice:
    """On one commit.

    Attributes:
        basis: "model", "size" where there is too little history for one, or "no code".
        percentile: Among the latest commits before it that add production code; None if there are none.
        chance: That it will need a fix within a year.
    """

    id: str
    subject: str
    basis: str
    percentile: float | None
    score: float = 0.0
    chance: float | None = None
    reasons: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)


def advise(project: Project, positions: list[int], model: str, seed: int) -> tuple[list[Advice], str]:
    """Advice on each commit, riskiest first, and a sentence on how far to trust it."""
    advice, trust = [], ""
    for wanted, landed, scored in score_eras(project, positions, model, seed):
        rows, is_informed = {commit.position: row for row, commit in enumerate(scored.commits)}, scored.is_informed()
        for commit in landed:
            if commit.position in wanted:
                row = rows.get(commit.position)
                advice.append(_advise(project, commit, scored, row, row is not None and bool(is_informed[row])))
        trust = _track_record(scored, is_informed, landed[-1].clock)
    if any(each.basis == "size" for each in advice):
        trust = (
            "With too little history, a commit is ranked by size, with no probability. "
            f"The model needs {LEAST_COMMITS} earlier commits that add code, and fixes for {LEAST_FIXED} of them."
        )
    return sorted(advice, key=lambda each: (-(each.percentile or 0), -each.score)), trust


def _advise(project: Project, commit: Landed, scored: Scored, row: int | None, is_informed: bool) -> Advice:
    _, subject, files, _ = project.store.details(commit.number)
    if row is None:
        return Advice(commit.sha, subject, "no code", 0.0, reasons=["It adds no production code."])
    content, first_files = Content.unpack(commit.features), _read_first(files)
    if not is_informed:
        percentile = _percentile(scored.history.features.column(SIZE), row)
        reasons = [f"It adds {_count(content.code_added, 'line')} of production code."]
        return Advice(commit.sha, subject, "size", percentile, float(scored.score[row]), None, reasons, first_files)
    chance = _rate_among_the_like(scored, row) if scored.chance is None else float(scored.chance[row])
    reasons = _reasons(content, _effects(scored, row))
    percentile = _percentile(scored.score, row)
    return Advice(commit.sha, subject, "model", percentile, float(scored.score[row]), chance, reasons, first_files)


def _percentile(values: np.ndarray, row: int) -> float | None:
    peers = values[max(row - PEERS, 0) : row]
    return round(float(50 * ((peers < values[row]).mean() + (peers <= values[row]).mean())), 1) if row else None


def _rate_among_the_like(scored: Scored, row: int) -> float | None:
    """For a model whose score is no chance: the rate of fixes among old commits with the nearest scores."""
    time = scored.history.time
    event_time = scored.history.event_time
    old = np.flatnonzero(time + HORIZON < time[row])
    alike = old[np.argsort(abs(scored.score[old] - scored.score[row]), kind="stable")[:_ALIKE]]
    return float(np.mean(event_time[alike] <= time[alike] + HORIZON)) if len(alike) == _ALIKE else None


def _effects(scored: Scored, row: int) -> dict[str, float]:
    """What each theme added to the log-odds. For a model that cannot tell, how unusual the commit is in it."""
    if scored.reasons:
        return {theme: sum(scored.reasons[name][row] for name in names) for theme, names in _THEMES.items()}
    ranks = {theme: _percentile(scored.history.features.column(names[0]), row) or 0 for theme, names in _THEMES.items()}
    return {theme: (rank - 50) * (-1 if theme == "version" else 1) for theme, rank in ranks.items()}


def _reasons(content: Content, effects: dict[str, float]) -> list[str]:
    lines, places = _count(content.code_added, "line"), _count(content.code_hunks, "place")
    depth, calls = _count(content.deepest, "column"), _count(content.calls, "call")
    # Each theme's words for when it lowers the risk, and for when it raises it.
    words = {
        "size": (f"it adds little logic: {lines} of code, with {calls}", f"it adds {lines} of code, with {calls}"),
        "hunks": (f"it changes code in only {places}", f"it changes code in {places}"),
        "heat": ("few of its lines are in files that often need fixes", "it adds much to files that often need fixes"),
        "depth": (f"its code is flat, indented {depth} at most", f"its code is nested, indented up to {depth}"),
        "fix": (
            "it is no fix" if not content.fix else "it is a fix",
            "it is a fix, and fixes often need another" if content.fix else "it is no fix",
        ),
        "version": ("it touches version or copyright lines",) * 2,
    }
    themes = sorted(
        (theme for theme in effects if theme != "version" or content.version_lines),
        key=lambda theme: -abs(effects[theme]),
    )
    return [
        f"{'Higher' if effects[theme] > 0 else 'Lower'}: {words[theme][bool(effects[theme] > 0)]}."
        for theme in themes[:3]
    ]


def _count(number: float, noun: str) -> str:
    return f"{number:,.0f} {noun}{'s' * (number != 1)}"


def _read_first(files: list[Touched]) -> list[str]:
    ranked = sorted(
        (file for file in files if file.code_added), key=lambda file: -file.code_added * file.fixes_per_line**0.5
    )
    return [file.path for file in ranked[:3]]


def _track_record(scored: Scored, is_informed: np.ndarray, now: float) -> str:
    features, time, event_time, _ = scored.history
    judged = is_informed & (time + WAIT <= now)
    truth = event_time[judged] <= now
    ours, rival = auc(truth, scored.score[judged]), auc(truth, features.column(SIZE)[judged])
    if ours is None or rival is None or truth.sum() < LEAST_FIXED:
        return "Too few earlier scores are old enough to show how good they are here."
    verdict = "" if round(ours, 2) >= round(rival, 2) else " Here, size alone does better."
    return (
        f"On {len(truth):,} earlier commits this score had an AUC of {ours:.2f}, and size alone {rival:.2f}.{verdict}"
    )
