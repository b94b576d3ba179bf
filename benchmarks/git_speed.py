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


def generate_history(path, n_commits):
    """One branch, on which each commit rewrites a few lines in two of 2,000 files, and a fifth are fixes."""
    subprocess.run(["git", "init", "-q", "--bare", "-b", "main", path], check=True)
    draw, files = random.Random(0), [[f"value = {line}\n" for line in range(80)] for _ in range(2_000)]
    with subprocess.Popen(["git", "-C", path, "fast-import", "--quiet"], stdin=subprocess.PIPE, text=True) as importer:
        for commit in range(n_commits):
            message, author = "Fix a crash" if draw.random() < 0.2 else "Add a feature", f"author{draw.randrange(300)}"
            text = f"commit refs/heads/main\ncommitter {author} <{author}@example.org> {10**9 + commit * 3_600} +0000\n"
            text += f"data {len(message)}\n{message}\n"
            for file in {int(draw.random() ** 2 * 2_000) for _ in range(2)}:
                start, count = draw.randrange(80), int(draw.paretovariate(1.2)) % 40
                files[file][start : start + count] = [f"    call({commit}, {line})\n" for line in range(count)]
                content = "".join(files[file])
                text += f"M 100644 inline src/part{file % 40}/file{file}.py\ndata {len(content)}\n{content}\n"
            importer.stdin.write(text)


def mining_cost(repository, cache, *options):
    return cost(*BELATED, "mine", *options, "--repo", repository, "--cache", cache, "--out", f"{cache}.csv")


def score_costs(repository, cache):
    """With the history mined: one commit that changes code, and the shortest range up to HEAD that has 50 commits."""

    def count(back):
        command = ["git", "-C", repository, "rev-list", "--count", "--no-merges", f"HEAD~{back}..HEAD"]
        return int(subprocess.run(command, capture_output=True, check=True).stdout)

    fifty = f"HEAD~{next(back for back in range(1, 200) if count(back) >= 50)}..HEAD"
    with open(f"{cache}.csv") as mined:
        one = [row["id"] for row in csv.DictReader(mined) if row["code_added"] != "0"][-1]
    options = ["--repo", repository, "--cache", cache, "--json"]
    return [min(cost(*BELATED, "score", name, *options)[0] for _ in range(3)) for name in (one, fifty)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repositories", type=Path, nargs="*")
    with tempfile.TemporaryDirectory() as scratch:
        rows = []
        for number, path in enumerate(parser.parse_args().repositories):
            floor = min(cost("git", "-C", path, "log", "-p", "-U0")[0] for _ in range(2))
            ours = min(mining_cost(path, f"{scratch}/{number}-{run}")[0] for run in range(2))
            one, fifty = score_costs(path, f"{scratch}/{number}-0")
            rows.append((path, *(f"{each:.2f}" for each in (floor, ours, ours / floor, one, fifty, fifty / one))))
        report(["CPU seconds", "git log -p -U0", "mine", "ratio", "score one commit", "score 50", "ratio"], rows)

        rows = []
        for n_commits in (2_000, 20_000, 200_000):
            generate_history(path := f"{scratch}/history-{n_commits}", n_commits)
            seconds, _, peak = mining_cost(path, f"{path}/belated", "HEAD~4")
            scores = [cost(*BELATED, "score", f"HEAD~{back}", "--repo", path)[:2] for back in (3, 2, 1, 0)][1:]
            imports = [cost(sys.executable, "-c", "import sklearn")[:2] for _ in range(3)]
            ratios = (f"{min(each[k] for each in scores) / min(each[k] for each in imports):.2f}" for k in (0, 1))
            rows.append((f"{n_commits:,}", f"{seconds:.1f}", f"{peak:.0f}", *ratios))
        report(["commits", "mine, CPU seconds", "MB", "score a new commit to import sklearn, CPU", "wall"], rows)


if __name__ == "__main__":
    main()
