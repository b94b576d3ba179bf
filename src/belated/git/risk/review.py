"""The answer of `belated git score`: a headline for the whole change, advice on its commits, and the gate."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import asdict, replace
from typing import Any, NamedTuple

from belated.data.wording import counted
from belated.git.config import config_of_base
from belated.git.history.drafts import draft_squash, draft_staged
from belated.git.history.repository import Repository
from belated.git.project import Project, Setup, open_with_config
from belated.git.risk.advice import Advice, Advised, Adviser
from belated.git.risk.changes import Target, commits_of, find_target
from belated.git.risk.model import Scorer
from belated.git.risk.triage import Unassessed

# All that is known of a change with no percentile is that it is a change, so the gate takes it for a middling one.
UNRANKED_PERCENTILE = 50.0

# Opens what is shown while the model runs.
Working = Callable[[], AbstractContextManager[object]]


class Review(NamedTuple):
    """The advice on a change.

    Attributes:
        change: The headline of a range or a merge.
        commits: The advice on each commit, riskiest first.
        trust: A sentence on how far the scores can be trusted.
        notes: What else the user should be told.
    """

    change: Advice | None
    commits: list[Advice]
    trust: str
    notes: list[str]

    @property
    def all_advice(self) -> list[Advice]:
        return [self.change, *self.commits] if self.change else self.commits

    @property
    def unassessed(self) -> list[Unassessed]:
        """The files of the whole change that no score covers."""
        return self.all_advice[0].unassessed if self.all_advice else []

    def as_document(self) -> dict[str, Any]:
        headline = {"change": asdict(self.change)} if self.change else {}
        return {**headline, "commits": list(map(asdict, self.commits)), "trust": self.trust}

    def above(self, percentile: float | None) -> list[Advice]:
        """The advice that fails a gate at this percentile, if there is one."""
        if percentile is None:
            return []
        return [advice for advice in self.all_advice if _for_the_gate(advice) > percentile]


def review_change(setup: Setup, name: str, scorer: Scorer, working: Working) -> Review:
    """Review a commit, a merge or a range. A headline has the lines to read, and the commits below it have none."""
    notes: list[str] = []
    with Repository(setup.repo) as repository:
        target = find_target(repository, name)
        config = config_of_base(repository, target.base, setup.config, notes)
        with open_with_config(repository, setup, config, notes) as project:
            project.visit(target.tip)
            positions = [project.timeline.position_of(sha) or 0 for sha in commits_of(repository, target)]
            adviser = Adviser(project, scorer)
            with working():
                commits = adviser.on_commits(positions, with_lines=not target.is_whole)
                project.store.database.commit()
                if not target.is_whole:
                    return Review(None, commits.advice, commits.trust, notes)
                [headline], trust = _on_draft(project, adviser, draft_squash(repository, target.fork, target.tip), True)
    return Review(_named(headline, target, len(positions)), commits.advice, trust or commits.trust, notes)


def review_staged(setup: Setup, scorer: Scorer, working: Working) -> Review:
    """Review the index, as a commit on HEAD that the cache does not keep."""
    notes: list[str] = []
    with Repository(setup.repo) as repository:
        head = repository.find_commit("HEAD")
        config = config_of_base(repository, head, setup.config, notes)
        with open_with_config(repository, setup, config, notes) as project:
            if head:
                project.visit(head)
            draft = draft_staged(repository, head)
            if draft is None:
                return Review(None, [], "", notes)
            with working():
                [advice], trust = _on_draft(project, Adviser(project, scorer), draft.sha, False)
    subject = "What the merge itself changes" if draft.is_merge else "Staged changes"
    return Review(None, [replace(advice, id="staged", subject=subject)], trust, notes)


def _for_the_gate(advice: Advice) -> float:
    return UNRANKED_PERCENTILE if advice.percentile is None else advice.percentile


def _on_draft(project: Project, adviser: Adviser, draft: str, is_landing: bool) -> Advised:
    project.visit(draft, keep=False)
    return adviser.on_draft(project.timeline.position_of(draft) or 0, is_landing)


def _named(headline: Advice, target: Target, n_commits: int) -> Advice:
    name = f"{target.fork}..{target.tip}" if target.fork else target.tip
    return replace(headline, id=name, subject=f"The whole change, of {counted(n_commits, 'commit')}")
