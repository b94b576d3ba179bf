"""Fit the git model's prior on some repositories, and print it for belated/git/risk.py."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from belated.compiled.lanes import padded
from belated.git.project import open_project
from belated.git.risk import PRIOR, as_history
from belated.git.timeline import read_landed
from belated.learners.hindsight.risk import Risk
from belated.report.terminal import progress_bar


def standardised(path):
    """A repository's commits on the scale that Hindsight gives them, and their labels."""
    with tempfile.TemporaryDirectory() as cache, open_project(path, Path(cache), None, True, progress_bar) as project:
        project.visit(project.repository.require_commit("HEAD"))
        _, history = as_history(project, read_landed(project.store))
    risk, rows = Risk(padded(len(PRIOR))), np.pad(history.features.values, [(0, 0), (0, -len(PRIOR) % 8)])
    risk.rescale(rows)
    return risk.assess(rows)[0][:, : len(PRIOR)], np.isfinite(history.event_time)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repositories", type=Path, nargs="+")
    features, labels = zip(*map(standardised, parser.parse_args().repositories), strict=True)
    # Each repository has its own intercept, and counts the same.
    sizes = np.array(list(map(len, labels)))
    intercepts, weights = np.repeat(5 * np.eye(len(sizes)), sizes, axis=0), np.repeat(40 / sizes, sizes)
    model = LogisticRegression(solver="newton-cholesky")
    model.fit(np.c_[np.vstack(features), intercepts], np.concatenate(labels), weights)
    print(dict(zip(PRIOR, model.coef_[0].round(2).tolist(), strict=False)))


if __name__ == "__main__":
    main()
