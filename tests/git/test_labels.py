"""Fixes, whom they blame, and the clock."""

import json
import random

import pandas as pd
import pytest
from repos import DAY, START, code, grow_tangled_history

from belated.git.history import miner
from belated.git.labels.clock import landing_clocks
from belated.git.labels.messages import FIX, NOT_FIX, FixFinder

FIXES = [
    "core: fix crash",
    "Fixed #12",
    "fix(parser): stop",
    "Avoid a deadlock",
    "解决登录的BUG",
    "修复空值",
    "ログインのbugを直す",
]
NOT_FIXES = [
    "Add prefix",
    "Add fixtures",
    "docs: fix it",
    "Fix a typo",
    "Use fixed-size ids",
    "增加debug日志",
    "修复文档错别字",
]


@pytest.mark.parametrize("subject", FIXES + NOT_FIXES)
def test_which_subjects_are_fixes(subject):
    assert bool(FixFinder(FIX, NOT_FIX, {}).read("0", subject, subject).ground) == (subject in FIXES)


@pytest.mark.parametrize("pattern", [r"\bbug\b", "处理BUG"])
def test_a_users_pattern_finds_a_word_beside_chinese(pattern):
    assert FixFinder(pattern, "", {}).read("0", "处理BUG一个", "").ground


@pytest.mark.parametrize(
    ("body", "is_named"),
    [
        ("Introduced by {}", True),
        ("Introduced-by: {}", True),
        ("The bug was introduced in\ncommit {}.", True),
        ("A regression from {}", True),
        ("Caused by https://example.org/a/b/commit/{}", True),
        ("This helper was introduced in {}.", False),
    ],
)
def test_a_message_can_name_the_culprit(repo, fixed, body, is_named):
    repo.commit("Innocent", {"a.py": code("a")})
    culprit = repo.commit("Call", {"b.py": code("b")})
    repo.commit(f"Guard the call\n\n{body.format(culprit[:9])}", {"a.py": code("guarded")})
    assert fixed() == ({culprit} if is_named else set())


def test_a_fix_blames_the_owner_of_most_lines_and_not_of_imports(repo, fixed):
    main = repo.commit("Add", {"a.py": code("a", "b")})
    repo.commit("Add a line", {"a.py": code("a", "b", "c")})
    repo.commit("Add imports", {"a.py": "import a\nimport b\nimport c\n" + code("a", "b", "c")})
    repo.commit("Fix it", {"a.py": code("x")})
    assert fixed() == {main}


def test_a_fix_that_only_adds_blames_the_line_above(repo, fixed, cli):
    above = repo.commit("Add", {"a.py": code("a")})
    repo.commit("Add more", {"a.py": code("a") + "\n" + code("b")})
    repo.commit("Fix a crash", {"a.py": code("a") + "\n" + code("guard", "b")})
    assert fixed() == {above}
    assert "added code beside these lines:\n    a.py:1\n" in cli("git", "explain", above, "--repo", repo.path).stdout


def test_a_fix_with_no_code_blames_by_build_files_and_by_tests_never_a_commit_with_code(repo, fixed):
    build = repo.commit("Build", {"CMakeLists.txt": "wrong()\n", "a.py": code("a")})
    repo.commit("Add with a test", {"b.py": code("b"), "tests/test_b.py": code("wrong"), "notes.md": "Wrong.\n"})
    tests = repo.commit("Test", {"tests/test_a.py": code("wrong")})
    for name in ("CMakeLists.txt", "tests/test_a.py", "tests/test_b.py", "notes.md"):
        repo.commit("Fix a crash", {name: code("right")})
    assert fixed() == {build, tests}


JIRA_ROWS = [("ZOOKEEPER-12", "Bug"), ("ZOOKEEPER-123", "Improvement"), ("ZOOKEEPER-200", "Bug")]
EXPORTS = {
    "a list": "ZOOKEEPER-12\nZOOKEEPER-200\n",
    "a typed list": "\ufeff# our bugs\r\n zookeeper-12, ZOOKEEPER-200;\r\n\r\n",
    "a column": "key\nZOOKEEPER-12\nZOOKEEPER-200\n",
    "UTF-16": "Issue key\nZOOKEEPER-12\nZOOKEEPER-200\n".encode("utf-16"),
    "Jira's CSV": "Summary,Issue key,Issue id,Issue Type,Labels,Labels,Description\n"
    + "".join(f'Like ZOOKEEPER-1,{key},1234,{kind},a,b,"See\nZOOKEEPER-123, too"\n' for key, kind in JIRA_ROWS),
    "tabs": "Summary\tIssue key\n" + "Thing 1\tZOOKEEPER-12\nThing 2\tZOOKEEPER-200\n",
    "in German": "Vorgangs-ID;Vorgangsschlüssel\n7;ZOOKEEPER-12\n8;ZOOKEEPER-200\n".encode("cp1252"),
    "Jira's JSON": json.dumps(
        {
            "total": 3,
            "issues": [{"id": "7", "key": key, "fields": {"issuetype": {"name": kind}}} for key, kind in JIRA_ROWS],
        }
    ),
    "a JSON list": '["ZOOKEEPER-12", "ZOOKEEPER-200"]',
    "keys in GitHub's JSON": json.dumps(
        [{"number": 5, "title": "ZOOKEEPER-12: a"}, {"number": 6, "title": "ZOOKEEPER-200 b"}]
    ),
}


@pytest.mark.parametrize("shape", EXPORTS)
def test_commits_that_name_a_listed_key_are_fixes(repo, mine, write, shape):
    messages = {
        "ZOOKEEPER-12. Hold the lock": 1,
        "[zookeeper-200] Close it": 1,
        "Close it\n\nFor ZOOKEEPER-12.": 1,
        "ZOOKEEPER-123: Add a flag": 0,
        "ZOOKEEPER-1 Add a flag": 0,
        "XZOOKEEPER-12 Add a flag": 0,
        "ZOOKEEPER-123: Fix the flag's name": 0,
        "ZOOKEEPER-300: Fix what came after the export": 1,
        "Fix a crash": 1,
    }
    for message in messages:
        repo.commit(message)
    assert mine("--fixes", write(EXPORTS[shape], "bugs")).fix.tolist() == list(messages.values())


@pytest.mark.parametrize(
    "export",
    [
        "#12\n",
        "12\tCLOSED\tIt hangs after 123 calls\tbug\n",
        "https://example.org/a/b/issues/12\n",
        '[{"id": 123, "number": 12, "labels": [{"name": "bug"}]}][{"id": 5, "number": 123, "labels": []}]',
        "Title,Issue ID,URL\nIt hangs,12,https://example.org/a/b/-/issues/12\n",
    ],
)
def test_issue_numbers_match_whole_and_a_listed_merge_makes_its_commits_fixes(repo, mine, write, export):
    messages = {"Hold it (#12)": 1, "Hold it\n\nCloses GH-12": 1, "Add it (#123)": 0, "As other/one#12": 0, "Add 12": 0}
    for message in messages:
        repo.commit(message)
    repo.git("checkout", "-q", "-b", "side")
    repo.commit("Hold it again")
    repo.git("checkout", "-q", "main")
    repo.git("merge", "--no-ff", "side", "-m", "Merge pull request #12 from side")
    assert mine("--fixes", write(export, "bugs")).fix.tolist() == [*messages.values(), 1]


def test_listed_commits_are_fixes_and_a_bad_list_says_why(repo, fixed, write, cli):
    bug = repo.commit("Add", {"a.py": code("a")})
    repair = repo.commit("Hold it", {"a.py": code("b")})
    assert fixed("--fixes", write(f"{repair[:8].upper()} Hold it\n")) == {bug}
    for content, message in [
        ("", "lists no bugs"),
        ("[]", "lists no bugs"),
        ("title,owner\nOne,Two\n", "no column of bugs"),
        ("key\nA-1\nthe other one\n", "'the other one' is no issue key"),
        ('{"issues": [', "not valid JSON"),
    ]:
        assert message in cli.error("git", "labels", "--repo", repo.path, "--fixes", write(content))


def test_new_labels_need_no_new_mining_and_give_what_a_fresh_run_does(repo, mine, write, tmp_path, monkeypatch):
    grow_tangled_history(repo, 1)
    before = mine()
    change = before[(before.fix == 0) & (before.code_deleted > 0)].index[2]
    for number, settings in enumerate([f"[labels]\nfixes = ['{change}']", "fix = 'change'", ""]):
        repo.write({".belated.toml": settings})
        options = ["--fixes", write(change)] * (not settings)
        fresh = mine("--cache", tmp_path / f"fresh{number}", *options)
        with monkeypatch.context() as patch:
            patch.delattr(miner.Miner, "_take")
            assert mine(*options).equals(fresh)
        assert not fresh.fix_heat.equals(before.fix_heat)


def test_a_newly_ignored_commit_is_mined_again_with_only_what_follows_it(repo, mine, tmp_path, monkeypatch):
    grow_tangled_history(repo, 2)
    before = mine()
    repo.write({".git-blame-ignore-revs": before[before.code_deleted > 0].index[-3]})
    taken = []
    take = miner.Miner._take
    monkeypatch.setattr(miner.Miner, "_take", lambda self, diff: (taken.append(diff), take(self, diff)))
    after = mine()
    assert 0 < len(taken) < len(before)
    assert after.equals(mine("--cache", tmp_path / "fresh"))
    repo.write({".git-blame-ignore-revs": None})
    assert mine().equals(before)


def test_the_survey_counts_samples_and_warns(long, cli, mine, write):
    found = cli.json("git", "labels", "--repo", long.path)
    assert (found["fixes"], found["fixed"]) == (mine().fix.sum(), mine().event_time.count())
    assert found["files"]["code"]["lines"] == mine().la.sum()
    assert {each["subject"] for each in found["grounds"]["subject"]["samples"]} == {"Fix a crash"}
    assert found["problems"] == []
    long.write({".belated.toml": "fix = 'mend'"})
    shown = cli("git", "labels", "--repo", long.path, "--fixes", write("A-1\n")).stdout
    assert "too few fixes to learn from" in shown
    assert "Commits answer to 0 of the 1 entries" in shown


@pytest.mark.parametrize("seed", range(20))
def test_stray_dates_move_no_other_commits_clock(seed):
    draw = random.Random(seed)
    times = sorted(START + draw.randrange(900 * DAY) for _ in range(60))
    start = draw.randrange(50)
    strays = range(start, start + draw.randint(1, 4))
    error = draw.choice([1_000, 30_000, -15_000]) * DAY
    clocks = landing_clocks([time + error * (place in strays) for place, time in enumerate(times)], 0)
    assert clocks == sorted(clocks)
    assert all(clocks[place] == time for place, time in enumerate(times) if place not in strays)


@pytest.mark.parametrize("years", [2, 70])
def test_a_commit_dated_in_the_future_does_no_harm_even_once_cached(repo, mine, tmp_path, years):
    repo.commit("Start", {"a.py": code("a")})
    repo.commit("Stray", {"b.py": code("b")}, GIT_COMMITTER_DATE=f"{START + years * 365 * DAY} +0000")
    assert mine().time.max() < START + 3 * 365 * DAY
    bug = repo.commit("Add", {"c.py": code("c")})
    repo.commit("Fix it", {"c.py": code("d")})
    mined = mine()
    assert (mined.time[bug], mined.event_time[bug]) == (START + 3 * DAY, START + 4 * DAY)
    assert mined.equals(mine("--cache", tmp_path / "fresh"))


def test_an_imported_history_keeps_its_dates_and_changes_no_earlier_score(long, mine, cli, score, tmp_path):
    before = score()[0]
    long.git("checkout", "-q", "--orphan", "other")
    long.git("rm", "-qrf", ".")
    now, long.now = long.now, START + 100 * DAY
    bug = long.commit("Add", {"other.py": code("wrong")})
    long.now += 9 * DAY
    long.commit("Fix it", {"other.py": code("right")})
    later = long.commit("Add", {"more.py": code("more")})
    long.now = now
    long.git("checkout", "-q", "main")
    long.merge("--allow-unrelated-histories", "other~")
    long.merge("other")
    last = long.commit("Add", {"last.py": code("a")})
    mined = mine()
    assert (mined.time[bug], mined.event_time[bug]) == (START + 101 * DAY, START + 111 * DAY)
    assert mined.time[later] == START + 112 * DAY
    assert mined.time.is_monotonic_increasing
    cli("git", "backtest", "--repo", long.path, "--predictions", tmp_path / "out.csv")
    written = pd.read_csv(tmp_path / "out.csv", index_col="id", converters={"score": float})
    assert written.index.equals(mined.index)
    assert (written.score[before["id"]], written.score[last]) == (before["score"], score()[0]["score"])
