"""For each repository: the backtest, and how often the blamed lines' owners are those that `git blame -w` names."""

import argparse
import json
import random
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
from common import report

from belated.git.backtest import backtest
from belated.git.project import open_project
from belated.report.terminal import progress_bar


def agreement(project, most_fixes):
    """The lines that agree, and the lines checked."""
    database, agreed = project.store.database, []
    shas = dict(database.execute("SELECT number, sha FROM commits"))
    fixes = database.execute("SELECT number, blamed FROM details WHERE blamed != '[]'").fetchall()
    for fix, blamed in random.Random(0).sample(fixes, min(most_fixes, len(fixes))):
        by_path = defaultdict(dict)
        for owner, path, line, _ in json.loads(blamed):
            by_path[path][line] = shas[owner]
        for path, owners in by_path.items():
            ranges = [f"-L{line},{line}" for line in owners]
            found = project.repository.run("blame", "-w", "-ls", "--root", *ranges, f"{shas[fix]}^", "--", path)
            agreed += [
                row.startswith(sha.encode()) for row, sha in zip(found.split(b"\n"), owners.values(), strict=False)
            ]
    return sum(agreed), len(agreed)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repositories", type=Path, nargs="+")
    parser.add_argument("--fixes", type=int, default=300, help="how many fixes of each to check against git blame")
    options, rows, figures = parser.parse_args(), [], []
    for path in options.repositories:
        with (
            tempfile.TemporaryDirectory() as cache,
            open_project(path, Path(cache), None, True, progress_bar) as project,
        ):
            project.visit(project.repository.require_commit("HEAD"))
            result, (agreed, checked) = (
                backtest(project, "hindsight", 0, lambda _: None),
                agreement(project, options.fixes),
            )
        ours, theirs = result.metrics["model"], result.metrics["baseline"]
        figures.append([ours["auc"], theirs["auc"], ours["auc"] - theirs["auc"], ours["auc_like_size"]])
        figures[-1] += [ours["top_10"], theirs["top_10"], ours["calibration_error"]]
        rows.append([path, result.counts["judged"], *(f"{each:.3f}" for each in figures[-1]), f"{agreed} of {checked}"])
    rows.append(["mean", "", *(f"{each:.3f}" for each in np.mean(figures, axis=0)), ""])
    header = ["AUC", "baseline", "lead", "like sizes", "top 10%", "baseline", "calibration", "owners agree"]
    report(["repository", "judged", *header], rows)


if __name__ == "__main__":
    main()
