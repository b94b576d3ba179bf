"""For each repository: the backtest; how well the lines are ranked; and whether line owners are `git blame -w`'s."""

import random

import numpy as np
from common import report
from git_common import blamed_commits, mined, parser_of

from belated.git.history.blame import clues_in, telling_files
from belated.git.history.owners import OWNER_SHIFT
from belated.git.risk.backtest import backtest
from belated.git.risk.lines import log_odds_of
from belated.git.risk.model import Scorer

TOP_SHARE = 0.2
LEAST_LINES = 5


def backtest_figures(project):
    result = backtest(project, Scorer(), lambda _: None)
    ours = result.metrics["model"]
    theirs = result.metrics["baseline"]
    figures = [ours["auc"], theirs["auc"], ours["auc"] - theirs["auc"], ours["auc_like_size"]]
    return result.counts["judged"], [*figures, ours["top_10"], theirs["top_10"], ours["calibration_error"]]


def caught(ranking, blame):
    """The blame in exactly the top fifth of a commit's lines; the last of them may count in part."""
    read = np.clip(TOP_SHARE * len(blame) - np.arange(len(blame)), 0, 1)
    return read @ blame[np.argsort(-ranking, kind="stable")]


def line_figures(project):
    """The share of the blamed lines in the top fifth, ours and longest first: by commit, and over all lines."""
    rows = []
    for lines, blame in blamed_commits(project):
        if len(lines) >= LEAST_LINES:
            lengths = np.array([len(line.text.strip()) for line in lines])
            rows.append([caught(log_odds_of(lines), blame), caught(lengths, blame), blame.sum()])
    ours, longest, blamed = np.array(rows).T
    return len(rows), [
        np.mean(ours / blamed),
        np.mean(longest / blamed),
        ours.sum() / blamed.sum(),
        longest.sum() / blamed.sum(),
    ]


def agreement(project, most_fixes):
    """Of the lines that some fixes took out: those whose owner is the one that git names, and all."""
    fixes = [commit for commit in project.timeline.read() if commit.blamed]
    fixes = random.Random(0).sample(fixes, min(most_fixes, len(fixes)))
    agreed = []
    for fix, files in zip(fixes, project.miner.reread([fix.number for fix in fixes]), strict=True):
        for file in telling_files(files):
            places = sorted({place for place, text, _ in clues_in(file) if text is not None})
            if places and file.kind == "code":
                ranges = [f"-L{place + 1},{place + 1}" for place in places]
                blame = ("blame", "-w", "-ls", "--root", *ranges, f"{fix.sha}^", "--", file.old_name)
                for row, place in zip(project.repository.sealed.run(*blame).split(b"\n"), places, strict=False):
                    owner = project.store.commit(file.old_lines[place] >> OWNER_SHIFT)
                    agreed.append(row.startswith(owner.sha.encode()))
    return f"{sum(agreed)} of {len(agreed)}"


def table(header, names, results):
    rows = [
        [name, count, *(f"{each:.3f}" for each in figures)]
        for name, (count, figures) in zip(names, results, strict=True)
    ]
    means = np.mean([figures for _, figures in results], axis=0)
    report(header, [*rows, ["mean", "", *(f"{each:.3f}" for each in means)]])


def main():
    parser = parser_of(__doc__)
    parser.add_argument("--fixes", type=int, default=300, help="how many fixes of each to check against git blame")
    options = parser.parse_args()
    backtests = []
    lines = []
    owners = []
    for path in options.repositories:
        with mined(path, options.keep) as project:
            backtests.append(backtest_figures(project))
            lines.append(line_figures(project))
            owners.append([path, agreement(project, options.fixes)])
    header = ["AUC", "baseline", "lead", "like sizes", "top 10%", "baseline", "calibration"]
    table(["repository", "judged", *header], options.repositories, backtests)
    header = ["top fifth, by commit", "longest first", "over all lines", "longest first"]
    table(["repository", "blamed commits", *header], options.repositories, lines)
    report(["repository", "owners agree"], owners)


if __name__ == "__main__":
    main()
