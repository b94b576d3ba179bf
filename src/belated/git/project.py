"""A repository opened for work: its settings, its cache, and the commits that a name stands for."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from belated.errors import InputError
from belated.git import timeline
from belated.git.config import Config, read_config
from belated.git.miner import mine
from belated.git.repository import Repository
from belated.git.store import Store, open_store
from belated.report.terminal import Progress


@dataclass(frozen=True)
class Project:
    repository: Repository
    store: Store
    config: Config
    progress: Progress
    notes: list[str]

    def visit(self, tip: str, keep: bool = True) -> None:
        """Mine what is new, and make the timeline that of `tip`."""
        timeline.lay_out(self.store, mine(self.repository, self.store, self.config, tip, self.progress, keep))
        if keep:
            self.store.database.commit()

    def visit_change(self, name: str) -> list[int]:
        """Visit a commit or a range, and give its positions. A merge stands for the commits that it brought in."""
        if "..." in name:
            raise InputError("A range with three dots has two tips. Use two dots, as in main..feature.")
        base, dots, end = name.rpartition("..")
        tip = self.repository.require_commit(end or "HEAD")
        base = self.repository.require_commit(base or "HEAD") if dots else ""
        self.visit(tip)
        if not dots:
            return timeline.landed_with(self.store, self.store.number_of(tip) or 0)
        shas = self.repository.run("rev-list", "--no-merges", tip, f"^{base}").decode().split()
        return sorted(timeline.position_of(self.store, sha) or 0 for sha in shas)

    def visit_staged(self) -> list[int]:
        """As a commit on top of HEAD, which the cache does not keep."""
        if head := self.repository.find_commit("HEAD"):
            self.visit(head)
        if (tip := self.repository.commit_staged(head)) is None:
            return []
        self.visit(tip, keep=False)
        return timeline.landed_with(self.store, self.store.number_of(tip) or 0)


@contextmanager
def open_project(
    repo: Path, cache: Path | None, config: Path | None, renames: bool, progress: Progress
) -> Iterator[Project]:
    with Repository(repo) as repository:
        head = None if repository.work_tree else repository.find_commit("HEAD")
        settings, notes = read_config(repository, head, config, renames), list[str]()
        with open_store(cache or repository.git_dir / "belated", settings.fingerprint(), notes) as store:
            yield Project(repository, store, settings, progress, notes)
