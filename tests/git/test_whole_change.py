"""A range or a merge has one headline, on terms that the change does not set."""

import numpy as np
import pytest
from repos import code

from belated.git.project import Setup, open_project
from belated.git.risk.features import commit_items, landing_items

LINES = [f"{' ' * 8}step{line}()\n" for line in range(130)]


def without_names(advice):
    return {key: value for key, value in advice.items() if key not in ("id", "subject")}


def split(repo, branch, n_commits, message="Add"):
    repo.git("checkout", "-q", "-b", branch, "main")
    for part in range(1, n_commits + 1):
        repo.commit(message, {"src/new.py": "".join(LINES[: part * len(LINES) // n_commits])})


@pytest.mark.parametrize("model", ["hindsight", "odasc"])
def test_the_same_diff_gets_the_same_headline_however_it_is_split(long, review, model):
    split(long, "many", 26)
    split(long, "one", 1)
    long.git("checkout", "-q", "-b", "detour", "main")
    long.commit("Try", {"src/other.py": code(*"abcdef"), "src/new.py": code("wrong")})
    long.commit("Fix a crash", {"src/other.py": None, "src/new.py": "".join(LINES)})
    long.git("checkout", "-q", "-b", "merged", "main")
    long.merge("many")
    names = ["main..many", "main...one", "main..detour", "merged"]
    first, *others = (without_names(review(name, "--model", model)["change"]) for name in names)
    assert others == [first] * 3
    assert first["basis"] == "model"


def test_the_gate_looks_at_the_headline(long, review, cli):
    split(long, "many", 26)
    found = review("main..many")
    assert found["change"].keys() == found["commits"][0].keys()
    assert found["change"]["percentile"] > 95 > 90 > found["commits"][0]["percentile"]
    failed = cli("git", "score", "main..many", "--repo", long.path, "--fail-above", 95, exit_code=3)
    assert failed.stderr == "The whole change ranks above percentile 95.\n"
    assert "change" not in review("many")


def test_a_range_is_what_its_tip_would_bring_to_a_base_that_has_moved_on(repo, review):
    fork = repo.commit("Start", {"a.py": code("a")})
    repo.git("checkout", "-q", "-b", "feature")
    tip = repo.commit("Add", {"feature.py": code("f")})
    repo.git("checkout", "-q", "main")
    repo.commit("Move on", {"main.py": code("m")})
    assert review("main..feature") == review("main...feature") == review("...feature")
    found = review("main...feature")
    assert (found["change"]["id"], found["change"]["files"]) == (f"{fork}..{tip}", ["feature.py"])
    repo.git("checkout", "-q", "feature")
    repo.merge("main")
    assert review("main...feature")["change"]["files"] == ["feature.py"]
    assert [commit["id"] for commit in review("main...feature")["commits"]] == [tip]
    assert review("feature..main")["commits"] == []


def test_a_headline_covers_what_a_merge_itself_slips_in(repo, review):
    repo.commit("Start", {"a.py": code("a")})
    repo.git("checkout", "-q", "-b", "side")
    repo.commit("Words", {"README.md": "Words.\n"})
    repo.git("checkout", "-q", "main")
    repo.git("merge", "--no-ff", "--no-commit", "side")
    repo.commit("Merge", {"a.py": code("slipped")})
    found = review()
    assert (found["commits"][0]["percentile"], found["change"]["lines"][0]["text"]) == (0, "slipped()")


def test_a_headline_is_ranked_among_landings_and_not_their_commits(repo, review):
    repo.commit("Start", {"a.py": code("a")})
    for landing in range(3):
        repo.git("checkout", "-q", "-b", f"side{landing}")
        for step in range(3):
            repo.commit("Add", {f"file{landing}{step}.py": code("a", "b")})
        repo.git("checkout", "-q", "main")
        repo.merge(f"side{landing}")
    repo.commit("Add", {"new.py": code(*"abcd")})
    found = review("HEAD~..")
    # Four lines are more than any commit's, and than only one of the landings of 1, 6, 6 and 6.
    assert (found["commits"][0]["percentile"], found["change"]["percentile"]) == (100, 25)


def test_a_bug_that_was_fixed_before_it_landed_is_no_event_of_its_landing(repo):
    repo.commit("Start", {"a.py": code("a")})
    repo.git("checkout", "-q", "-b", "side")
    repo.commit("Add", {"b.py": code("b", "wrong")})
    repo.commit("Fix a crash", {"b.py": code("b", "right")})
    repo.git("checkout", "-q", "main")
    repo.merge("side")
    repo.commit("Add", {"c.py": code("c", "wrong")})
    tip = repo.commit("Fix a crash", {"c.py": code("c", "right")})
    with open_project(Setup(repo.path)) as project:
        project.visit(tip)
        landed = project.timeline.read()
        labels = project.timeline.labels(landed)
    of_commits = commit_items(landed, labels).history.event_time
    of_landings = landing_items(landed, labels).history.event_time
    assert np.isfinite(of_commits).tolist() == [False, True, False, True, False]
    assert np.isfinite(of_landings).tolist() == [False, False, True, False]


@pytest.mark.parametrize("name", ["HEAD", "HEAD~..HEAD", "--staged"])
def test_a_change_cannot_exempt_itself(long, review, cli, name):
    long.write({"src/new.py": "".join(LINES), ".belated.toml": "[paths]\ngenerated = ['src/new.py']\n"})
    long.git("add", "-A")
    if name != "--staged":
        long.commit("Add")
    failed = cli("git", "score", name, "--repo", long.path, "--fail-above", 90, exit_code=3)
    assert "settings come from the base" in failed.stderr
    assert review(name, "--config", long.path / ".belated.toml")["commits"][0]["basis"] == "not assessed"


def test_a_change_cannot_have_blame_look_through_it(long, review):
    tip = long.commit("Add", {"src/new.py": "".join(LINES)})
    expected = review()["commits"]
    long.commit("Ignore it all", {".git-blame-ignore-revs": long.git("rev-list", "HEAD")})
    scores = {commit["id"]: commit["score"] for commit in review("HEAD~2..")["commits"]}
    assert scores[tip] == expected[0]["score"]


def test_the_bases_config_holds_and_so_does_an_untracked_one(repo, score):
    repo.commit("Start", {"a.py": code("a")})
    repo.commit("Add", {"qa/one.py": code("b")})
    repo.write({".belated.toml": "[paths]\ntests = ['qa/']\n"})
    assert score()[0]["basis"] == "no code"
    repo.commit("Keep the config")
    repo.commit("Add", {"qa/two.py": code("c"), ".belated.toml": None})
    assert score()[0]["files"] == []


def test_markdown_fits_a_comment_whatever_the_change(repo, cli):
    base = repo.commit("Start", {"a.py": code("a")})
    odd = "\U000e0001`" * 40
    stream = ""
    for step in range(300):
        stream += f"commit refs/heads/main\ncommitter A <a> {repo.now} +0000\ndata <<.\nFix {odd * 9}\n.\n"
        stream += f"from {base}\n" * (step == 0)
        for ending in ("py", "lock"):
            stream += f"M 100644 inline {odd}/{odd}/{step % 50}.{ending}\ndata <<.\nx{step} = '{odd}'\n.\n"
    repo.git("fast-import", "--quiet", input=stream.encode())
    markdown = cli("git", "score", "HEAD~200..HEAD", "--repo", repo.path, "--format", "markdown").stdout
    assert len(markdown.encode()) < 25_000
    assert "and 170 more" in markdown


def test_lines_are_ranked_and_evidence_is_only_of_earlier_fixes(repo, score, cli):
    bug = repo.commit("Add", {"old.py": code("wrong", *"bcdefghijklmnopqrstuvwxyz")})
    rest = code("right", *"bcdefghijklmnopqrstuvwxyz")
    fix = repo.commit("Fix a crash", {"old.py": rest})
    repo.commit("Rename", {"old.py": None, "a.py": rest})
    new = "import os\n\n# A note.\ndef f(a):\n    if a[0] - 1 > size(a):\n        pass\n"
    change = repo.commit("Add more", {"a.py": rest + new})
    repo.commit("Fix that too", {"a.py": rest + new.replace("- 1", "+ 1")})
    [advice] = score(change)
    assert advice["lines"][0] == {"path": "a.py", "line": 31, "text": "    if a[0] - 1 > size(a):"}
    assert sorted(line["line"] for line in advice["lines"]) == [27, 30, 31, 32]
    [evidence] = advice["evidence"]
    assert (evidence["id"], evidence["path"], [each["id"] for each in evidence["blamed"]]) == (fix, "a.py", [bug])
    assert f"Fix a crash (blames {bug[:10]})" in cli("git", "score", change, "--repo", repo.path).stdout


def test_what_has_no_message_is_not_called_a_fix_or_no_fix(long, review):
    long.write({"src/new.py": code("a", "b")})
    long.git("add", "-A")
    reasons = review("--staged")["commits"][0]["reasons"]
    long.commit("Fix a crash")
    assert not any(" is " in reason and "fix" in reason for reason in reasons + review("HEAD~..")["change"]["reasons"])


def test_in_a_merge_only_its_own_edits_are_staged(repo, score):
    middle = code(*"mnopqr")
    repo.commit("Start", {"a.py": code("start") + middle + code("guard", "s", "t", "u", "end")})
    repo.git("checkout", "-q", "-b", "side")
    repo.commit(
        "Theirs", {"a.py": code("theirs") + middle + code("guard", "s", "t", "u", "end", "more"), "b.py": code("b")}
    )
    repo.git("checkout", "-q", "main")
    repo.commit("Ours", {"a.py": code("ours") + middle + code("guard", "s", "t", "u", "end")})
    repo.git("merge", "side", check=False)
    for text, basis, lines in [
        (code("ours", "theirs") + middle + code("guard", "s", "t", "u", "end", "more"), "no code", []),
        (code("both") + middle + code("guard", "s", "t", "u", "end", "more"), "size", [["a.py", 1, "both()"]]),
        (code("ours") + middle + code("s", "t", "u", "end", "more"), "size", []),
    ]:
        repo.write({"a.py": text})
        repo.git("add", "-A")
        [advice] = score("--staged")
        assert (advice["basis"], [list(line.values()) for line in advice["lines"]]) == (basis, lines)
