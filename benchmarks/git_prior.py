"""Fit the commits' prior and the lines' weights on some repositories, and print them for belated/git/risk/."""

import numpy as np
from git_common import blamed_commits, mined, parser_of
from sklearn.linear_model import LogisticRegression

from belated.compiled.lanes import padded
from belated.git.risk import features, lines
from belated.learners.hindsight.risk import Risk

# Each repository weighs as much as so many commits, which sets how hard the weights are shrunk.
COMMITS_PER_REPOSITORY = 100
# And as much as so many pairs of lines.
PAIRS_PER_REPOSITORY = 200
PAIRS_PER_COMMIT = 20
LEAST_LINES = 5
# A repository's indicator has this value, so that its intercept is hardly shrunk.
INDICATOR = 5


def standardised(project):
    """The commits that add code, on the scale that Hindsight gives them, and their labels."""
    landed = project.timeline.read()
    items = features.commit_items(landed, project.timeline.labels(landed))
    width = len(features.NAMES)
    rows = np.pad(items.history.features.values, [(0, 0), (0, padded(width) - width)])
    risk = Risk(padded(width))
    risk.rescale(rows)
    adds_code = items.added > 0
    return risk.assess(rows)[0][adds_code, :width], np.isfinite(items.history.event_time)[adds_code]


def fit_prior(samples):
    """Each repository has its own intercept, and counts the same."""
    rows, labels = zip(*samples, strict=True)
    sizes = np.array(list(map(len, labels)))
    intercepts = np.repeat(INDICATOR * np.eye(len(sizes)), sizes, axis=0)
    weights = np.repeat(COMMITS_PER_REPOSITORY / sizes, sizes)
    model = LogisticRegression(solver="newton-cholesky")
    model.fit(np.c_[np.vstack(rows), intercepts], np.concatenate(labels), weights)
    return dict(zip(features.NAMES, model.coef_[0].round(2).tolist(), strict=False))


def line_pairs(project, draw):
    """Differences between a blamed line and another of the same commit, as many for each commit."""
    differences = []
    for added, blame in blamed_commits(project):
        if len(added) >= LEAST_LINES:
            rows = lines.features_of(added)
            blamed = draw.choice(len(rows), PAIRS_PER_COMMIT, p=blame / blame.sum())
            others = draw.integers(len(rows), size=PAIRS_PER_COMMIT)
            differences.append(rows[blamed] - rows[others])
    return np.vstack(differences)


def fit_lines(pairs):
    """Only the order within a commit matters, so the model is fitted on pairs. Each repository counts the same."""
    rows = np.vstack(pairs)
    weights = np.concatenate([np.full(len(some), PAIRS_PER_REPOSITORY / len(some)) for some in pairs])
    model = LogisticRegression(solver="newton-cholesky", fit_intercept=False, C=0.3)
    model.fit(np.r_[rows, -rows], np.repeat([1, 0], len(rows)), np.tile(weights, 2))
    return dict(zip(lines.FEATURES, model.coef_[0].round(2).tolist(), strict=True))


def main():
    options = parser_of(__doc__).parse_args()
    draw = np.random.default_rng(0)
    samples = []
    pairs = []
    for path in options.repositories:
        with mined(path, options.keep) as project:
            samples.append(standardised(project))
            pairs.append(line_pairs(project, draw))
    print("PRIOR =", fit_prior(samples))
    print("WEIGHTS =", fit_lines(pairs))


if __name__ == "__main__":
    main()
