"""What to tell an engineer about a change: where it ranks, why, and what to read first."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from belated.git.history.content import Content
from belated.git.history.store import Touched
from belated.git.labels.labeller import heat_of
from belated.git.labels.survey import LEAST_CHANGES, LEAST_FIXED
from belated.git.labels.timeline import Landed
from belated.git.project import Project
from belated.git.risk.evidence import EarlierFix, earlier_fixes
from belated.git.risk.features import commit_items, landing_items, row_of
from belated.git.risk.lines import Line, lines_to_read
from belated.git.risk.model import Scored, Scorer, windows
from belated.git.risk.standing import BY_SIZE, standing_of, track_record
from belated.git.risk.triage import Triage, Unassessed, triage

HARMLESS = "no code"
NOT_ASSESSED = "not assessed"
_N_FILES = 3


@dataclass(frozen=True)
class Advice:
    """What a reviewer is told of one commit, or of the net diff of several.

    Attributes:
        basis: "model"; "size" where there is too little history for one; "no code" if it is known to be harmless;
            or "not assessed" if it is neither that nor code.
        percentile: Among the latest changes to production code before it; None if there are none to rank it among.
        chance: That it will need a fix within a year.
        files, lines: Those to read first.
        unassessed: The files that the score does not cover.
    """

    id: str
    subject: str
    basis: str
    percentile: float | None
    score: float | None = None
    chance: float | None = None
    reasons: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)
    unassessed: list[Unassessed] = field(default_factory=list)
    evidence: list[EarlierFix] = field(default_factory=list)


class Advised(NamedTuple):
    """Advice, riskiest first, and a sentence on how far to trust it."""

    advice: list[Advice]
    trust: str


class Adviser:
    """Advises on the commits of the timeline that a project has visited."""

    def __init__(self, project: Project, scorer: Scorer) -> None:
        self._project = project
        self._scorer = scorer

    def on_commits(self, positions: list[int], with_lines: bool) -> Advised:
        """Each is ranked among the commits before it."""
        timeline = self._project.timeline
        advice: dict[Landed, Advice] = {}
        trust = ""
        for commits, window in windows(timeline, sorted(positions)):
            items = commit_items(window, timeline.labels(window))
            scored = self._scorer.replay(items)
            is_informed = scored.is_informed()
            rows = {position: row for row, position in enumerate(items.positions.tolist())}
            for commit in commits:
                files = self._project.store.files(commit.number)
                found = triage(self._project, files)
                if not found.is_real:
                    advice[commit] = self._without_code(commit, files, found)
                elif (row := rows.get(commit.position)) is not None:
                    advice[commit] = self._with_code(commit, files, found, scored, row, is_informed[row])
                else:
                    alone = self._scorer.replay(items.followed_by(commit, row_of(commit, _n_unseen(found), True)))
                    advice[commit] = self._on_last(commit, files, found, alone)
            trust = track_record(scored, window[-1].clock, "commits")
        listed = [self._with_lines(*each) for each in advice.items()] if with_lines else list(advice.values())
        if any(each.basis == BY_SIZE for each in listed):
            trust = _too_little_history("commits")
        return Advised(sorted(listed, key=_urgency), trust)

    def on_draft(self, position: int, is_landing: bool) -> Advised:
        """The timeline's last commit, whose message says nothing. It is ranked among earlier landings, or commits."""
        timeline = self._project.timeline
        [([draft], window)] = windows(timeline, [position])
        files = self._project.store.files(draft.number)
        found = triage(self._project, files)
        if not found.is_real:
            return Advised([self._without_code(draft, files, found)], "")
        items = (landing_items if is_landing else commit_items)(window, timeline.labels(window))
        scored = self._scorer.replay(items.followed_by(draft, row_of(draft, _n_unseen(found), False)))
        advice = self._with_lines(draft, self._on_last(draft, files, found, scored))
        noun = "landings" if is_landing else "commits"
        trust = _too_little_history(noun) if advice.basis == BY_SIZE else track_record(scored, draft.clock, noun)
        return Advised([advice], trust)

    def _without_code(self, commit: Landed, files: list[Touched], found: Triage) -> Advice:
        subject = self._project.store.subject(commit.number)
        if found.unassessed:
            reason = "It changes no code that can be scored, and is not known to be harmless."
            return Advice(commit.sha, subject, NOT_ASSESSED, None, reasons=[reason], unassessed=found.unassessed)
        reason = "It changes only docs, tests, comments or formatting." if files else "It changes nothing."
        return Advice(commit.sha, subject, HARMLESS, 0.0, 0.0, reasons=[reason])

    def _on_last(self, commit: Landed, files: list[Touched], found: Triage, scored: Scored) -> Advice:
        row = len(scored.score) - 1
        return self._with_code(commit, files, found, scored, row, scored.is_informed()[row])

    def _with_code(
        self, commit: Landed, files: list[Touched], found: Triage, scored: Scored, row: int, is_informed: bool
    ) -> Advice:
        standing = standing_of(scored, row, is_informed, Content.unpack(commit.content), _n_unseen(found))
        first = self._files_to_read(commit, found.unseen or [each for each in files if each.changes_code])
        return Advice(
            commit.sha,
            self._project.store.subject(commit.number),
            *standing,
            files=[file.path for file in first],
            unassessed=found.unassessed,
            evidence=earlier_fixes(self._project, first, commit.position),
        )

    def _files_to_read(self, commit: Landed, files: list[Touched]) -> list[Touched]:
        """Those that gain most code, and have needed most fixes for their size."""

        def weight(file: Touched) -> tuple[float, int]:
            heat = heat_of(self._project.store, file.file, commit.position)
            return file.code_added * heat.per_line(commit.clock, file.new_size) ** 0.5, file.deleted

        return sorted(files, key=weight, reverse=True)[:_N_FILES]

    def _with_lines(self, commit: Landed, advice: Advice) -> Advice:
        """The advice with its lines to read. Where mining saw no code, any changed line may be the one that matters."""
        if not advice.files:
            return advice
        is_unseen = not Content.unpack(commit.content).changes_code
        [files] = self._project.miner.reread([commit.number], is_literal=is_unseen)
        if is_unseen:
            files = [file for file in files if file.name in advice.files]
        return replace(advice, lines=lines_to_read(files))


def _n_unseen(found: Triage) -> int:
    return sum(max(file.added, file.deleted, 1) for file in found.unseen)


def _urgency(advice: Advice) -> tuple[bool, float, float]:
    """What is not assessed comes after what is ranked, and before what is harmless."""
    return advice.basis == HARMLESS, -(advice.percentile or 0), -(advice.score or 0)


def _too_little_history(noun: str) -> str:
    return (
        "With too little history, a change is ranked by size, with no probability. "
        f"The model needs {LEAST_CHANGES} earlier {noun} that change code, and fixes for {LEAST_FIXED} of them."
    )
