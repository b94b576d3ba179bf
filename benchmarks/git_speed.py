"""Mining beside one `git log -p -U0`, and a range's score beside a commit's; then both on generated histories."""

import argparse
import csv
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from common import cost, report

BELATED = [sys.executable, "-m", "belated", "git"]
# The shape of a generated history.
N_FILES = 2_000
N_FOLDERS = 40
N_LINES = 80  # of each file at first
LONGEST_EDIT = 40  # lines
N_AUTHORS = 300
SHARE_OF_FIXES = 0.2
START = 10**9
HOUR = 3_600

RANGE_COMMITS = 50


def generate_history(path, n_commits):
    """One branch, on which each commit rewrites a few lines in two files."""
    subprocess.run(["git", "init", "-q", "--bare", "-b", "main", path], check=True)
    draw = random.Random(0)
    files = [[f"value = {line}\n" for line in range(N_LINES)] for _ in range(N_FILES)]
    with subprocess.Popen(["git", "-C", path, "fast-import", "--quiet"], stdin=subprocess.PIPE, text=True) as importer:
        for commit in range(n_commits):
            importer.stdin.write(commit_header(draw, commit))
            # The square makes some files far busier than others.
            for file in {int(draw.random() ** 2 * N_FILES) for _ in range(2)}:
                start = draw.randrange(N_LINES)
                count = int(draw.paretovariate(1.2)) % LONGEST_EDIT
                files[file][start : start + count] = [f"    call({commit}, {line})\n" for line in range(count)]
                content = "".join(files[file])
                name = f"src/part{file % N_FOLDERS}/file{file}.py"
                importer.stdin.write(f"M 100644 inline {name}\ndata {len(content)}\n{content}\n")


def commit_header(draw, commit):
    """As `git fast-import` reads it."""
    message = "Fix a crash" if draw.random() < SHARE_OF_FIXES else "Add a feature"
    author = f"author{draw.randrange(N_AUTHORS)}"
    return (
        "commit refs/heads/main\n"
        f"committer {author} <{author}@example.org> {START + commit * HOUR} +0000\n"
        f"data {len(message)}\n{message}\n"
    )


def mining_cost(repository, cache, *options):
    return cost(*BELATED, "mine", *options, "--repo", repository, "--cache", cache, "--out", f"{cache}.csv")


def score_costs(repository, cache):
    """With the history mined: one commit that changes code, and the shortest range up to HEAD that has 50 commits."""

    def count(back):
        command = ["git", "-C", repository, "rev-list", "--count", "--no-merges", f"HEAD~{back}..HEAD"]
        return int(subprocess.run(command, capture_output=True, check=True).stdout)

    fifty = f"HEAD~{next(back for back in range(1, 200) if count(back) >= RANGE_COMMITS)}..HEAD"
    with open(f"{cache}.csv") as mined:
        one = [row["id"] for row in csv.DictReader(mined) if row["code_added"] != "0"][-1]
    options = ["--repo", repository, "--cache", cache, "--json"]
    return [min(cost(*BELATED, "score", name, *options).cpu for _ in range(3)) for name in (one, fifty)]


def repository_row(path, cache):
    log = min(cost("git", "-C", path, "log", "-p", "-U0").cpu for _ in range(2))
    mining = min(mining_cost(path, f"{cache}-{run}").cpu for run in range(2))
    one, fifty = score_costs(path, f"{cache}-0")
    figures = (log, mining, mining / log, one, fifty, fifty / one)
    return [path, *(f"{each:.2f}" for each in figures)]


def generated_row(path, n_commits):
    generate_history(path, n_commits)
    mining = mining_cost(path, f"{path}/belated", "HEAD~4")
    cost(*BELATED, "score", "HEAD~3", "--repo", path)  # compile first
    scores = [cost(*BELATED, "score", f"HEAD~{back}", "--repo", path) for back in (2, 1, 0)]
    imports = [cost(sys.executable, "-c", "import sklearn") for _ in range(3)]
    cpu_ratio = min(each.cpu for each in scores) / min(each.cpu for each in imports)
    wall_ratio = min(each.wall for each in scores) / min(each.wall for each in imports)
    return [f"{n_commits:,}", f"{mining.cpu:.1f}", f"{mining.peak:.0f}", f"{cpu_ratio:.2f}", f"{wall_ratio:.2f}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repositories", type=Path, nargs="*")
    repositories = parser.parse_args().repositories
    with tempfile.TemporaryDirectory() as scratch:
        rows = [repository_row(path, f"{scratch}/{number}") for number, path in enumerate(repositories)]
        report(["CPU seconds", "git log -p -U0", "mine", "ratio", "score one commit", "score 50", "ratio"], rows)

        rows = [generated_row(f"{scratch}/history-{n_commits}", n_commits) for n_commits in (2_000, 20_000, 200_000)]
        report(["commits", "mine, CPU seconds", "MB", "score a new commit to import sklearn, CPU", "wall"], rows)


if __name__ == "__main__":
    main()
