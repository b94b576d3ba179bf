"""What the git benchmarks share: a mined repository, and the lines that its fixes blamed."""

import argparse
import tempfile
from collections import Counter, defaultdict
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from belated.git.history.blame import clues_in, telling_files
from belated.git.history.owners import OWNER_SHIFT
from belated.git.history.paths import CODE
from belated.git.project import Setup, open_project
from belated.git.risk.lines import added_lines


def parser_of(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("repositories", type=Path, nargs="+")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the caches here, for the next run")
    return parser


@contextmanager
def mined(path, keep=None):
    """The project, with HEAD's timeline."""
    with tempfile.TemporaryDirectory() as scratch:
        cache = keep / "-".join(path.parts[-2:]) if keep else Path(scratch)
        with open_project(Setup(path, cache)) as project:
            project.visit(project.repository.require_commit("HEAD"))
            yield project


def blamed_commits(project):
    """For each commit that a fix blames by its lines: its added lines, and the share of each that fixes took out.

    Lines are matched by their file and text. Where a text repeats, its copies share the blame.
    """
    fixes = [commit for commit in project.timeline.read() if commit.blamed]
    taken_out = defaultdict(Counter)
    for fix, files in zip(fixes, project.miner.reread([fix.number for fix in fixes]), strict=True):
        for file in telling_files(files):
            for place, text, _ in clues_in(file):
                owner = file.old_lines[place] >> OWNER_SHIFT
                if text is not None and file.kind == CODE and owner in fix.culprits:
                    taken_out[owner][file.traits.file, b"".join(text.split())] += 1
    for number, files in zip(taken_out, project.miner.reread(list(taken_out)), strict=True):
        identities = {file.path: file.file for file in project.store.files(number)}
        lines = added_lines(files)
        keys = [(identities[line.file.name], b"".join(line.text.split())) for line in lines]
        copies = Counter(keys)
        blame = np.array([min(taken_out[number][key] / copies[key], 1) for key in keys])
        if blame.any():
            yield lines, blame
