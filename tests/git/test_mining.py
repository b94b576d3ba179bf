import json
import math
import os
import shutil
import subprocess

import pandas as pd
import pytest
from repos import DAY, START, Repo, code, grow_tangled_history

from belated.git.history import miner, store
from belated.git.history.owners import OWNER_SHIFT
from belated.git.history.paths import Paths
from belated.git.project import Setup, open_project


@pytest.mark.parametrize("seed", [*range(9), 11, 32])
def test_owners_are_git_blames_and_counts_are_numstats_through_merges(repo, mine, seed, monkeypatch):
    monkeypatch.setattr(store, "_MOST_STEPS", 3)
    grow_tangled_history(repo, seed)
    mined = mine()
    numstats = repo.git("show", "--numstat", "-M", "--format=format:@", *mined.index).split("@")[1:]
    for row, numstat in zip(mined.itertuples(), numstats, strict=True):
        counts = [line.split("\t") for line in numstat.strip().splitlines()]
        assert [row.la, row.ld, row.nf] == [*(sum(int(each[k]) for each in counts) for k in (0, 1)), len(counts)]
    with open_project(Setup(repo.path)) as project:
        shas = dict(project.store.database.execute("SELECT number, sha FROM commits"))
        for sha in repo.git("rev-list", "--merges", "HEAD").split():
            for entry in repo.git("ls-tree", sha).splitlines():
                *_, blob, name = entry.split()
                version = project.store.find(blob.encode(), name.encode(), project.store.number_of(sha))
                expected = [
                    line[:40] for line in repo.git("blame", "-w", "-ls", "--root", sha, "--", name).splitlines()
                ]
                assert [shas[line >> OWNER_SHIFT] for line in project.store.lines_of(version)] == expected
                assert version.size == len(expected)


@pytest.mark.parametrize("seed", range(3))
def test_a_cached_run_equals_a_fresh_one_after_switches_a_rebase_and_an_interruption(
    repo, mine, tmp_path, seed, monkeypatch
):
    grow_tangled_history(repo, seed)
    monkeypatch.setattr(miner, "_COMMITS_PER_FLUSH", 4)
    monkeypatch.setattr(store, "_MOST_IN_MEMORY", 10)
    with monkeypatch.context() as patch:
        take, left = miner.Miner._take, iter(range(10))
        patch.setattr(miner.Miner, "_take", lambda *given: take(*given) if next(left) < 9 else 1 / 0)
        with pytest.raises(ZeroDivisionError):
            mine("left")
    for number, rev in enumerate(["right", "main~2", "left", "main", "rebased"]):
        if rev == "rebased":
            repo.git("checkout", "-q", "-b", rev, "main~3")
            repo.commit("Fix it another way", {path.name: "new()\n" for path in repo.path.glob("a*.py")})
            repo.git("branch", "-D", "main", "left", "right")
            repo.git("reflog", "expire", "--expire=now", "--all")
            repo.git("gc", "-q", "--prune=now")
        assert mine(rev).equals(mine(rev, "--cache", tmp_path / f"fresh{number}"))


def test_a_damaged_cache_is_rebuilt(repo, mine):
    repo.commit("Add", {"a.py": code("a")})
    expected = mine()
    [cache] = (repo.path / ".git/belated").iterdir()
    cache.write_bytes(b"rubbish" * 1_000)
    assert mine().equals(expected)


def test_kameis_features_on_a_worked_history(repo, mine):
    repo.commit("Add", {"core/a.py": code(*"abcd"), "web/ui/b.py": code(*"ef")})
    repo.now += 400 * DAY
    repo.commit("More", {"core/a.py": code(*"abcdg")}, author="Bo <bo@example.org>")
    repo.commit("Notes", {"README": "one\n"})
    last = repo.commit("Fix both", {"core/a.py": code(*"abxyg"), "web/ui/b.py": code(*"efh"), "web/c.py": code("i")})
    expected = {"ns": 2, "nd": 3, "nf": 3, "entropy": 2 / 3 * math.log2(1.5) + math.log2(6) / 3, "la": 4, "ld": 2}
    expected |= {"lt": 7 / 3, "fix": 1, "ndev": 2, "age": (2 + 403) / 2, "nuc": 2, "exp": 2, "rexp": 1.5, "sexp": 1}
    assert mine().loc[last, list(expected)].to_dict() == pytest.approx(expected)


def test_a_commit_lands_with_its_merge_and_the_clock_never_goes_back(repo, mine):
    repo.commit("Start", {"a.py": code("a")})
    repo.git("checkout", "-q", "-b", "side")
    bug = repo.commit("Add", {"b.py": code("b")}, GIT_AUTHOR_DATE="1000000000 +0000")
    repo.git("checkout", "-q", "main")
    other = repo.commit("Other", {"c.py": code("c")})
    repo.merge("side")
    landed, repo.now = repo.now, START - 100 * DAY
    fix = repo.commit("Fix b", {"b.py": code("mended")})
    mined = mine()
    assert mined.index.tolist()[1:] == [other, bug, fix]
    assert mined.time[bug] == mined.time[fix] == mined.event_time[bug] == landed


def test_a_fix_blames_code_alone_and_looks_through_formatting_and_renames(repo, fixed, cli):
    others = ["tests/test_a.py", "docs/conf.py", "vendor/lib.py", "api_pb2.py", "notes.md"]
    repo.commit(
        "Add others", dict.fromkeys(others, code("old")) | {"made.go": "// Code generated. DO NOT EDIT.\nold()\n"}
    )
    bug = repo.commit("Add", {"a.py": code("wrong", *"bcdefghijklmnopq")})
    rest = code(*"bcdefghijklmnopq")
    repo.commit("Explain", {"a.py": '# note\n"""Text\nover lines.\n"""\n\nwrong()\n' + rest})
    repo.commit("Indent", {"a.py": '# note\n"""Text\nover lines.\n"""\n\n    wrong( )\n' + rest})
    repo.commit("Move", {"a.py": None, "b.py": (repo.path / "a.py").read_text()})
    files = dict.fromkeys(others, code("new")) | {"made.go": "// Code generated. DO NOT EDIT.\nnew()\n"}
    fix = repo.commit("core: fix a crash", files | {"b.py": '# other\n"""Text\nanew.\n"""\nright()\n' + rest})
    assert fixed() == {bug}
    [link] = cli.json("git", "explain", bug, "--repo", repo.path)["fixes"]
    assert (link["id"], link["lines"]) == (fix, [{"path": "b.py", "line": 6, "text": "    wrong( )"}])
    assert (
        f"{bug[:10]}  2020-09-15  Add\n    b.py:6: wrong( )" in cli("git", "explain", fix, "--repo", repo.path).stdout
    )


def test_ignored_revisions_pass_their_lines_on(repo, fixed):
    bug = repo.commit("Add", {"a.py": code("wrongName", "b")})
    sweep = repo.commit("Rename everything", {"a.py": code("wrong_name", "b")})
    repo.commit("Fix it", {"a.py": code("right", "b")})
    assert fixed() == {sweep}
    repo.commit("Ignore the sweep", {".git-blame-ignore-revs": f"# style\n{sweep}\n"})
    assert fixed() == {bug}


def test_reverts_and_trailers_name_the_culprit_outright(repo, fixed):
    repo.commit("Innocent", {"a.py": code("a", "b")})
    named, reverted = repo.commit("Call", {"b.py": code("c")}), repo.commit("Try", {"c.py": code("d")})
    repo.git("revert", "--no-edit", reverted)
    repo.commit(f'Guard the call\n\nFixes: {named[:12]} ("Call")', {"a.py": code("guarded", "b")})
    assert fixed() == {named, reverted}


def test_the_config_sets_the_pattern_the_paths_and_single_labels(repo, fixed, cli):
    one, two, three = (repo.commit("Add", {name: code("old")}) for name in ("bin/tool", "lib/a.py", "b.py"))
    repair = repo.commit("JIRA-7 repair", dict.fromkeys(("bin/tool", "lib/a.py"), code("new")))
    for settings, expected in [
        ("", set()),
        ("fix = 'jira-\\d'", {two}),
        ("fix = 'jira'\n[paths]\ncode = ['bin/*']\nvendored = ['lib']", {one}),
        (f"[labels]\nfixes = ['{repair[:8]}']", {two}),
        (f"fix = 'jira'\n[labels]\nclean = ['{two[:8]}']\nbuggy = {{ {three[:8]} = '{repair[:8]}' }}", {three}),
    ]:
        repo.write({".belated.toml": settings})
        assert fixed() == expected
    for settings, message in [
        ("fix = '('", "not a regular"),
        ("fxi = ''", "unknown setting 'fxi'"),
        ("fix = 3", "must be text"),
        ("=", "TOML"),
    ]:
        repo.write({".belated.toml": settings})
        assert message in cli.error("git", "score", "--repo", repo.path)


KINDS = {
    "code": """src/latest.py src/com/example/A.java src/main/java/ABTest.java pkg/api/pod_spec.go api/PodSpec.go
        app/docs/views.py src/spec/parser.ts lib/testing/tools.rb src/deps/graph.rs history.py license.c""",
    "tests": "a/b_test.go src/ATest.java spec/a.rb lib/a_spec.rb src/a.spec.ts src/__mocks__/a.ts Core.Tests/A.cs",
    "docs": """examples/a.py examples/app/src/a.ts www/src/a.tsx name-demo/src/main/java/A.java demo-app/a.js
        README LICENSE.txt CHANGES src/notes.md man/tool.1""",
    "generated": "js/app.min.js api_pb2.py",
    "vendored": "third_party/z.c deps/lua/a.c",
    "dependencies": "Cargo.lock requirements-dev.txt requirements/min.txt web/package.json go.mod pom.xml",
    "other": "CMakeLists.txt Dockerfile .belated.toml templates/page.html data/history.json",
}


@pytest.mark.parametrize("kind", KINDS)
def test_kinds_of_path(kind):
    assert {name: Paths({})[name.encode()].kind for name in KINDS[kind].split()} == dict.fromkeys(
        KINDS[kind].split(), kind
    )


@pytest.mark.parametrize(
    "patterns",
    [
        ["*.[ch]"],
        ["*.[!c]"],
        ["lib/*", "!lib/a.c"],
        ["/a.c"],
        ["lib/"],
        ["**/deep/*.h"],
        ["*.c", "!a.c", "lib/a.c"],
        ["l?b"],
    ],
)
def test_path_patterns_match_as_gits_do(repo, patterns):
    names = ["a.c", "a.h", "b.py", "lib/a.c", "lib/b.c", "lib/deep/c.h", "other/lib/d.py"]
    repo.write({".gitignore": "\n".join(patterns)} | dict.fromkeys(names, ""))
    paths = Paths({"vendored": patterns})
    ignored = repo.git("check-ignore", *names, check=False).split()
    assert ignored
    assert [name for name in names if paths[name.encode()].kind == "vendored"] == ignored


def test_an_exception_also_takes_a_path_out_of_the_usual_rules(repo, mine):
    repo.commit("Add", {"docs/server.py": code("a", "b"), "docs/conf.py": code("c")})
    assert mine().code_added.tolist() == [0]
    repo.write({".belated.toml": "[paths]\ndocs = ['!docs/server.py']"})
    assert mine().code_added.tolist() == [2]


def test_replace_refs_join_two_histories_as_git_does(repo, mine, monkeypatch):
    bug = repo.commit("Add", {"a.py": code("wrong", "b")})
    repo.git("checkout", "-q", "--orphan", "new")
    start = repo.commit("Start afresh")
    repo.commit("Fix it", {"a.py": code("right", "b")})
    assert mine().event_time.dropna().index.tolist() == [start]
    repo.git("replace", "--graft", start, bug)
    assert mine().index.tolist() == repo.git("rev-list", "--reverse", "HEAD").split()
    assert mine().event_time.dropna().index.tolist() == [bug]
    repo.git("config", "core.useReplaceRefs", "false")
    assert len(mine()) == 2


def pretend_git(tmp_path, monkeypatch, version, unknown):
    """A git that reports a version, and treats some options of rev-parse as that version would."""
    wrapper = tmp_path / "bin/git"
    wrapper.parent.mkdir()
    wrapper.write_text(f"""#!/bin/sh
[ "$1" = --version ] && exec echo git version {version}
grep -qs objectformat "$GIT_DIR/config" && exit 128
for word; do
    shift
    case $word in {unknown}) word=--unknown-here;; esac
    set -- "$@" "$word"
done
exec {shutil.which("git")} "$@"
""")
    wrapper.chmod(0o755)
    monkeypatch.setenv("PATH", f"{wrapper.parent}{os.pathsep}{os.environ['PATH']}")


def test_an_older_git_works(repo, cli, tmp_path, monkeypatch):
    repo.commit("One", {"a.py": code("a")})
    repo.commit("Two", {"a.py": code("b")})
    expected = cli.json("git", "score", "HEAD~...", "--repo", repo.path)
    pretend_git(tmp_path, monkeypatch, "2.20.1", "--show-object-format|--end-of-options")
    assert cli.json("git", "score", "HEAD~...", "--repo", repo.path, "--cache", tmp_path / "new") == expected


def test_a_git_that_is_too_old_is_named(repo, cli, tmp_path, monkeypatch):
    repo.commit("One", {"a.py": code("a")})
    pretend_git(tmp_path, monkeypatch, "2.11.0", "--show-object-format|--is-shallow-repository")
    assert "git version 2.11.0, and belated needs version 2.15" in cli.error("git", "score", "--repo", repo.path)


def test_one_author_under_two_addresses(repo, mine):
    repo.commit("One", {"a.py": code("a")})
    last = repo.commit("Two", {"a.py": code("b")}, author="Ada <ada@home.example>")
    assert mine().exp[last] == 0
    repo.commit("Map", {".mailmap": "Ada <ada@example.org> <ada@home.example>\n"})
    assert mine().exp[last] == 1


def test_odd_paths_messages_and_dates(repo, mine, cli):
    names = [b"caf\xe9.py", b'qu"ote\tand\nline.py', "é ü.py".encode(), b"a" * 40]
    stream = b""
    for message, content in ((b"Add \xff\xfe", b"old()"), (b"Fix caf\xe9", b"new()\r\n")):
        stream += b"commit refs/heads/main\ncommitter \xe9 <> 1600000000 +0000\ndata %d\n%s\n" % (len(message), message)
        for name in names:
            quoted = b"".join(b"\\%03o" % byte for byte in name)
            stream += b'M 100644 inline "%s"\ndata %d\n%s\n' % (quoted, len(content), content)
    repo.git("fast-import", "--quiet", input=stream)
    tree, parent = repo.git("rev-parse", "main^{tree}", "main").split()
    odd = f"tree {tree}\nparent {parent}\nauthor A <a> 1700000000 +51800\ncommitter A <a> 1700000000 +51800\n\nOdd\n"
    repo.git(
        "update-ref",
        "refs/heads/main",
        repo.git("hash-object", "-w", "-t", "commit", "--literally", "--stdin", input=odd.encode()),
    )
    assert mine()[["nf", "code_added", "time"]].to_numpy().tolist() == [[4, 3, 16e8], [4, 3, 16e8], [0, 0, 17e8]]
    assert len(cli.json("git", "explain", "main~2", "--repo", repo.path)["fixes"][0]["lines"]) == 3


def test_submodules_binaries_and_links_are_no_code(repo, mine):
    repo.commit("Add", {"a.py": b"\0binary\n", "b.py": code("b")})
    (repo.path / "link.py").symlink_to("b.py")
    repo.write({"a.py": b"\0other\n"})
    repo.git("add", "-A")
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},module.py")
    repo.git("commit", "-q", "-m", "Fix pointers")
    repo.commit("Fix text", {"a.py": code("a", "b")})
    repo.commit("Fix more", {"a.py": code("a", "c")})
    mined = mine()
    assert mined.iloc[1][["nf", "la", "code_added"]].tolist() == [3, 2, 0]
    assert mined.event_time.isna().all()


def test_a_huge_commit_does_not_stall_on_renames(repo, mine):
    def tree(prefix):
        return "".join(
            f"M 100644 inline {prefix}{n}.py\ndata <<.\n{code(*(f'f{n}_{k}' for k in range(5)))}{prefix}\n.\n"
            for n in range(1_500)
        )

    head = "commit refs/heads/main\ncommitter A <a> 1600000000 +0000\ndata 1\nx\ndeleteall\n"
    repo.git("fast-import", "--quiet", input=(head + tree("a") + head + tree("b")).encode())
    assert mine().nf.tolist() == [1_500, 3_000]


def test_sha256_a_worktree_a_subfolder_and_a_detached_head(mine, tmp_path):
    repo = Repo(tmp_path / "long-ids", "--object-format=sha256")
    bug = repo.commit("Add", {"src/a.py": code("a")})
    repo.commit("Fix", {"src/a.py": code("b")})
    repo.git("worktree", "add", "-q", "--detach", tmp_path / "tree")
    mined = mine(path=tmp_path / "tree/src")
    assert (len(bug), mined.event_time.notna().to_dict()[bug]) == (64, True)
    assert (repo.path / ".git/belated").is_dir()


def test_no_setting_matters_nothing_runs_and_only_the_cache_is_written(repo, mine, cli, tmp_path, monkeypatch):
    grow_tangled_history(repo, 0, 20)
    expected, trap = mine("--cache", tmp_path / "plain"), tmp_path / "trap"
    trap.write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    trap.chmod(0o755)
    repo.write({".gitattributes": "*.py diff=own filter=own\n", "staged.py": code("s")})
    repo.git("add", "staged.py")
    settings = dict.fromkeys(["diff.external", "diff.own.textconv", "diff.own.command", "filter.own.clean"], trap)
    settings |= {"core.fsmonitor": trap, "gpg.program": trap, "core.pager": trap, "log.showSignature": "true"}
    settings |= {"diff.algorithm": "patience", "diff.renameLimit": 1, "diff.own.binary": "true", "color.ui": "always"}
    settings |= {"diff.indentHeuristic": "false", "i18n.logOutputEncoding": "UTF-16", "core.splitIndex": "true"}
    for name, value in settings.items():
        repo.git("config", name, str(value))
    (repo.path / ".git/hooks").mkdir(exist_ok=True)
    (repo.path / ".git/hooks/post-index-change").symlink_to(trap)
    monkeypatch.setenv("GIT_DIFF_OPTS", "--unified=9")

    def snapshot():
        return {
            path: path.read_bytes() for path in repo.path.rglob("*") if path.is_file() and path.parent.name != "belated"
        }

    before = snapshot()
    assert mine().equals(expected)
    assert json.loads(cli("git", "score", "--staged", "--json", "--repo", repo.path).stdout)["commits"][0]["files"] == [
        "staged.py"
    ]
    assert snapshot() == before
    assert not (tmp_path / "ran").exists()


def test_repositories_that_cannot_be_mined_say_why(repo, cli, tmp_path, monkeypatch):
    def error(path, *arguments):
        return cli.error("git", "score", *arguments, "--repo", path)

    assert "no commits yet" in error(repo.path)
    assert "no git repository" in error(tmp_path)
    repo.commit("One", {"a.py": code("a")})
    repo.commit("Two", {"a.py": code("b")})
    assert "not a commit" in error(repo.path, "nowhere")
    repo.git("clone", "-q", "--depth=1", repo.path.as_uri(), tmp_path / "shallow")
    assert "git fetch --unshallow" in error(tmp_path / "shallow")
    blob = repo.git("rev-parse", "HEAD:a.py")
    (repo.path / ".git/objects" / blob[:2] / blob[2:]).unlink()
    assert "lacks some objects" in error(repo.path)
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "none"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    assert "safe.directory" in error(repo.path)


@pytest.mark.skipif("JGROUPS" not in os.environ, reason="set JGROUPS to a clone of belaban/JGroups")
def test_without_renames_the_size_features_are_commit_gurus(mine, shared, tmp_path):
    path = os.environ["JGROUPS"]
    log = subprocess.run(["git", "-C", path, "log", "--no-merges", "--format=%H %at"], capture_output=True, text=True)
    stamps, names = dict(map(str.split, log.stdout.splitlines())), ["ns", "nd", "nf", "la", "ld", "entropy"]
    ours = mine("--no-renames", "--cache", tmp_path, path=path).rename(index=lambda sha: int(stamps[sha]))
    theirs = pd.read_csv(shared / "data/streams/jgroups_vld_st.csv", index_col=0).rename(
        columns={"entrophy": "entropy"}
    )
    # Much of this history was imported twice, so a commit is known by its author's time and its size.
    ours, theirs = (each[names].round(4).reset_index(names="stamp").drop_duplicates() for each in (ours, theirs))
    both = ours.drop_duplicates("stamp", keep=False).merge(theirs.drop_duplicates("stamp", keep=False), on="stamp")
    assert len(both) > 4_000
    for name in names:
        assert (abs(both[f"{name}_x"] - both[f"{name}_y"]) < 2e-4).all(), name
