"""Blame against trailers: with every message hidden, do the fixes blame the commits that their trailers name?"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
from common import report
from git_common import parser_of

TRAILER = re.compile(r"(?im)^Fixes:[ \t]*(?:commit )?([0-9a-f]{7,40})\b")


def git(path, *arguments, given=b""):
    return subprocess.run(["git", "-C", path, *arguments], input=given, capture_output=True, check=True).stdout


def named_by_trailers(path):
    """For each commit with a trailer that resolves, the commits that it names."""
    log = git(path, "log", "--no-merges", "--format=%H %B", "-z").decode(errors="replace").split("\0")[:-1]
    by_prefix = {}
    for entry in log:
        by_prefix.setdefault(entry[:7], []).append(entry[:40])
    named = {}
    for entry in log:
        for name in map(str.lower, TRAILER.findall(entry[41:])):
            matches = [sha for sha in by_prefix.get(name[:7], []) if sha.startswith(name)]
            if len(matches) == 1:
                named.setdefault(entry[:40], set()).update(matches)
    return named


def copy_without_messages(path, copy, fixes):
    """The same history, in which each message is "Fix" or "Change". It gives each new id's old one."""
    git(".", "clone", "-q", "--bare", "--shared", path, copy)
    commits = git(path, "log", "--topo-order", "--reverse", "--format=%H %T %ct %P").decode().splitlines()
    marks = {}
    script = []
    for mark, commit in enumerate(commits, 1):
        sha, tree, time, *parents = commit.split()
        marks[sha] = mark
        script += [
            "reset refs/heads/hidden",
            "commit refs/heads/hidden",
            f"mark :{mark}",
            f"committer A <a> {time} +0000",
        ]
        script += [
            "data <<.",
            "Fix" if sha in fixes else "Change",
            ".",
            *(f"{'merge' if place else 'from'} :{marks[parent]}" for place, parent in enumerate(parents)),
        ]
        script += [f'M 040000 {tree} ""', ""]
    git(copy, "fast-import", "--quiet", f"--export-marks={copy}/marks", given="\n".join(script).encode())
    old_ids = {f":{mark}": sha for sha, mark in marks.items()}
    return {new: old_ids[mark] for mark, new in map(str.split, Path(copy, "marks").read_text().splitlines())}


def main():
    rows = []
    for path in parser_of(__doc__).parse_args().repositories:
        fixes = named_by_trailers(path)
        named = set().union(*fixes.values())
        with tempfile.TemporaryDirectory() as scratch:
            old_ids = copy_without_messages(path, f"{scratch}/copy", fixes)
            command = ["git", "mine", "hidden", "--repo", f"{scratch}/copy", "--out", f"{scratch}/mined.csv"]
            subprocess.run([sys.executable, "-m", "belated", *command], check=True, capture_output=True)
            mined = pd.read_csv(f"{scratch}/mined.csv", dtype={"id": str})
        blamed = set(mined.dropna(subset="event_time")["id"].map(old_ids))
        right = len(blamed & named)
        figures = right / len(named), right / len(blamed), 2 * right / (len(named) + len(blamed))
        rows.append([path, len(fixes), len(named), *(f"{each:.3f}" for each in figures)])
    report(["repository", "fixes", "named", "recall", "precision", "F1"], rows)


if __name__ == "__main__":
    main()
