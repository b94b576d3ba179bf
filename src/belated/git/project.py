"""A repository opened for work: its settings, its mined facts and its timeline."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from belated.git.config import Config, current_config
from belated.git.history.cache import open_cache
from belated.git.history.diffs import Differ
from belated.git.history.miner import Miner
from belated.git.history.paths import Paths
from belated.git.history.repository import Repository
from belated.git.history.store import Store
from belated.git.labels.messages import FixFinder
from belated.git.labels.timeline import Corrections, Timeline
from belated.git.labels.tracker import Tracker
from belated.report.terminal import Progress, progress_bar

_FINGERPRINT_DIGITS = 16


class Setup(NamedTuple):
    """What the user says about a repository, besides its config file.

    Attributes:
        cache, config: In place of the usual folder and file.
        tracker: The bugs of `--fixes`.
    """

    repo: Path
    cache: Path | None = None
    config: Path | None = None
    renames: bool = True
    tracker: Tracker | None = None
    progress: Progress = progress_bar


@dataclass(frozen=True)
class Project:
    """A repository with its cache open. `notes` gathers what the user should be told."""

    repository: Repository
    setup: Setup
    paths: Paths
    store: Store
    miner: Miner
    timeline: Timeline
    notes: list[str]

    def visit(self, tip: str, keep: bool = True) -> None:
        """Mine what is new, and make the timeline that of `tip`. After a visit that is not kept, no other may be."""
        self.timeline.lay_out(self.miner.mine(tip, keep))
        if keep:
            self.store.database.commit()


@contextmanager
def open_project(setup: Setup) -> Iterator[Project]:
    """Open a repository and its cache, with its current config."""
    with Repository(setup.repo) as repository:
        config = current_config(repository, setup.config)
        with open_with_config(repository, setup, config, []) as project:
            yield project


@contextmanager
def open_with_config(repository: Repository, setup: Setup, config: Config, notes: list[str]) -> Iterator[Project]:
    """Open the cache of a repository that is open already, with this config."""
    paths = Paths(config.paths)
    differ = Differ(repository, setup.renames and config.renames, paths.may_skip_usual)
    mining = _fingerprint(differ.finds_renames, sorted(config.paths.items()), sorted(repository.replacements.items()))

    is_fix = dict.fromkeys(config.fixes, True) | dict.fromkeys(config.not_fixes + config.ignored, False)
    finder = FixFinder(config.fix, config.not_fix, is_fix, setup.tracker)
    labelling = _fingerprint(config.fix, config.not_fix, is_fix, setup.tracker and setup.tracker.as_text())

    with open_cache(setup.cache or repository.common_dir / "belated", mining, notes) as database:
        store = Store(database)
        miner = Miner(differ, store, paths, config.ignored, setup.progress)
        timeline = Timeline(store, finder, labelling, Corrections(config.clean, config.buggy))
        yield Project(repository, setup, paths, store, miner, timeline, notes)


def _fingerprint(*settings: object) -> str:
    """A digest by which the cache tells whether it was made with these settings."""
    return hashlib.sha256(ascii(settings).encode()).hexdigest()[:_FINGERPRINT_DIGITS]
