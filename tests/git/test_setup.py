"""action.yml and the recipes of docs/ci.md, run as their hosts would. `.ci/check-pre-commit` runs pre-commit's."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from actions import ACTION, ROOT, Runner
from repos import code, import_long_history
from tools import sarif_faults, tool

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the recipes are for a POSIX shell")

ZEROS = "0" * 40
MAIN = "refs/heads/main"
LARGE = code(*(f"call{number}" for number in range(200)))


def recipes(heading, language):
    page = (ROOT / "docs/ci.md").read_text("utf-8")
    section = page.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return re.findall(rf"^```{language}\n(.*?)^```", section, re.MULTILINE | re.DOTALL)


def run(*command, **options):
    """The exit status, and all the output."""
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)
    return done.returncode, done.stdout


@pytest.fixture
def project(repo):
    """A history so short that changes are ranked by size."""
    import_long_history(repo, 40)
    return repo


@pytest.fixture
def runner(project, tmp_path):
    return Runner(tmp_path / "runner", project)


@pytest.fixture
def variables(tmp_path):
    """The environment of a user who has belated on the PATH."""
    variables = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}", "HOME": str(tmp_path)}
    for role in ("AUTHOR", "COMMITTER"):
        variables |= {f"GIT_{role}_NAME": "Ada", f"GIT_{role}_EMAIL": "ada@example.org"}
    return variables | {"PYTHONPATH": str(ROOT / "src")}


def branch(repo, name, files, subject="Add a feature"):
    """Commits on a new branch from main, and goes back to main."""
    repo.git("checkout", "-q", "-b", name, "main")
    tip = repo.commit(subject, files)
    repo.git("checkout", "-q", "main")
    return tip


def pull_request(repo, head, number=1):
    """Makes GitHub's trial merge, and gives the event's name, ref and payload."""
    ref = f"refs/pull/{number}/merge"
    base = repo.git("rev-parse", "main")
    repo.git("checkout", "-q", "--detach")
    repo.git("update-ref", ref, repo.merge(head))
    repo.git("checkout", "-q", "main")
    return "pull_request", ref, {"pull_request": {"base": {"sha": base}, "head": {"sha": head}}}


def push(repo, ref=MAIN):
    return "push", ref, {"before": repo.git("rev-parse", f"{ref}~")}


def report(job):
    assert job.outputs["json"], job.log
    return json.loads(Path(job.outputs["json"]).read_text("utf-8"))


def commit_ids(job):
    return {commit["id"] for commit in report(job)["commits"]}


def obeyed(job):
    """The lines of the log that the runner would take for commands."""
    log = re.sub(r"(?ms)^::stop-commands::(\w+)$.*?^::\1::$", "", job.log)
    return [line for line in log.splitlines() if line.lstrip().startswith("::") or "##[" in line]


def test_no_expression_is_pasted_into_a_script():
    scripts = [step["run"] for step in ACTION["runs"]["steps"] if "run" in step]
    assert scripts
    assert [script for script in scripts if "${{" in script] == []


def test_the_manual_lists_the_actions_inputs_and_outputs():
    page = (ROOT / "docs/ci.md").read_text("utf-8")
    assert [name for name in [*ACTION["inputs"], *ACTION["outputs"]] if f"| `{name}` |" not in page] == []


@pytest.mark.parametrize("recipe", recipes("GitHub Actions", "yaml"), ids=["plain", "gate"])
def test_actionlint_passes_the_recipe(recipe, repo):
    actionlint = tool("actionlint/bin/actionlint")
    # As a local action, its inputs and outputs are checked too.
    local = recipe.replace("OWNER/belated@REF", "./belated")
    workflows = {".github/workflows/remote.yml": recipe, ".github/workflows/local.yml": local}
    repo.write(workflows | {"belated/action.yml": (ROOT / "action.yml").read_bytes()})
    assert run(actionlint, cwd=repo.path) == (0, "")


@pytest.mark.parametrize("recipe", recipes("GitHub Actions", "yaml"), ids=["plain", "gate"])
def test_the_recipe_runs_on_the_default_branch_too(recipe):
    triggers = yaml.load(recipe, yaml.BaseLoader)["on"]
    assert triggers["push"] == {"branches": ["main"]}


def test_the_action_and_the_other_recipes_fit_their_schemas(write):
    checks = [
        ("check_jsonschema", "--builtin-schema", "github-actions", ROOT / "action.yml"),
        ("check_jsonschema", "--builtin-schema", "gitlab-ci", write(*recipes("GitLab CI", "yaml"), "gitlab.yml")),
        ("pre_commit", "validate-manifest", ROOT / ".pre-commit-hooks.yaml"),
        ("pre_commit", "validate-config", write(*recipes("pre-commit", "yaml"), "config.yaml")),
    ]
    for check in checks:
        home = {"PRE_COMMIT_HOME": str(write("").parent / "home")}
        status, output = run(sys.executable, "-m", *check, env=os.environ | home)
        assert status == 0, output


def test_a_pull_request_is_annotated_at_the_lines_of_its_head(runner, project):
    old = code(*(f"old{number}" for number in range(20)))
    project.commit("Add the app", {"app.py": old})
    head = branch(project, "feature", {"app.py": old + "new(1, 2)\n"}, subject="Add ##[error]a call")
    project.commit("Push the lines down", {"app.py": LARGE + old})
    job = runner.run(*pull_request(project, head))
    assert job.status == 0, job.log
    assert commit_ids(job) == {head}
    headline, annotation = obeyed(job)
    assert "title=belated::" in headline
    assert " file=app.py,line=21," in annotation
    assert float(job.outputs["percentile"]) == report(job)["change"]["percentile"]
    assert "app.py" in job.summary
    assert job.summary == Path(job.outputs["markdown"]).read_text("utf-8")
    assert project.git("-C", runner.workspace, "status", "--porcelain", "--ignored") == ""
    assert sarif_faults(json.loads(Path(job.outputs["sarif"]).read_text("utf-8"))) == []


def test_a_new_pull_request_finds_the_history_and_kernels_of_the_default_branch(repo, tmp_path):
    def kernels():
        files = (runner.temp / "belated-cache").rglob("*.nb[ci]")
        return {path: path.stat().st_mtime_ns for path in files}

    import_long_history(repo)
    runner = Runner(tmp_path / "runner", repo)
    runner.installs = True
    first = runner.run(*push(repo))
    assert first.status == 0, first.log
    assert list(runner.temp.glob("belated-environment/lib/*/site-packages/belated/__init__.py"))
    compiled = kernels()
    ((_, key, folder),) = runner.caches
    assert compiled
    assert list((folder / "history").iterdir())

    second = runner.run(*pull_request(repo, branch(repo, "feature", {"new.py": LARGE})))
    assert report(second)["change"]["basis"] == "model"
    assert second.steps["restore"]["outputs"]["cache-matched-key"] == key
    assert kernels() == compiled
    assert len(runner.caches) == 1


def test_the_gate_fails_the_step_after_the_reports_and_the_cache_are_saved(runner, project):
    event = pull_request(project, branch(project, "feature", {"new.py": LARGE}))
    job = runner.run(*event, {"fail-above": "90"})
    assert job.status == 3, job.log
    assert float(job.outputs["percentile"]) > 90
    assert "new.py" in job.summary
    assert obeyed(job)[1].startswith("::error file=new.py,")
    assert len(runner.caches) == 1


def test_a_push_to_the_default_branch_passes_the_gate_and_renews_the_cache(runner, project):
    for name in ("one.py", "two.py"):
        project.commit("Add much", {name: LARGE.replace("call", name[:3])})
        job = runner.run(*push(project), {"fail-above": "10"})
        assert job.status == 0, job.log
    assert len(runner.caches) == 2


def test_a_change_that_was_not_assessed_has_no_percentile(runner, project):
    event = pull_request(project, branch(project, "feature", {"requirements.txt": "click==8.2.0\n"}))
    job = runner.run(*event, {"fail-unassessed": "true"})
    assert (job.status, job.outputs["percentile"]) == (3, ""), job.log
    assert obeyed(job)[1].startswith("::warning file=requirements.txt,")


@pytest.mark.parametrize("case", ["push", "new branch", "forced push", "merge queue", "schedule", "input"])
def test_each_event_gets_its_own_commits(case, runner, project):
    base = project.git("rev-parse", "main")
    project.git("checkout", "-q", "-b", "feature")
    first, second, third = (project.commit("Add", {f"{name}.py": code(name)}) for name in "abc")
    event_name, event, inputs, expected = {
        "push": ("push", {"before": first}, {}, {second, third}),
        "new branch": ("push", {"before": ZEROS}, {}, {first, second, third}),
        "forced push": ("push", {"before": "1" * 40}, {}, {first, second, third}),
        "merge queue": ("merge_group", {"merge_group": {"base_sha": first, "head_sha": third}}, {}, {second, third}),
        "schedule": ("schedule", {}, {}, {third}),
        "input": ("push", {"before": base}, {"change": "HEAD~2"}, {first}),
    }[case]
    assert commit_ids(runner.run(event_name, "refs/heads/feature", event, inputs)) == expected


def test_the_first_push_of_a_repository_scores_its_tip(runner, project):
    job = runner.run("push", MAIN, {"before": ZEROS})
    assert commit_ids(job) == {project.git("rev-parse", "main")}


def test_files_are_named_from_the_checkout_and_are_never_code(runner, project):
    def move_checkout(workspace):
        workspace.rename(runner.machine / "inner")
        workspace.mkdir()
        (runner.machine / "inner").rename(workspace / "my repo")

    config = "a $(config).toml"
    fixes = "the 'fixes'.txt"
    project.commit("Add settings", {config: '[paths]\ndocs = ["*.py"]\n', fixes: project.git("rev-parse", "HEAD")})
    # The job's PYTHONPATH leads to files that are named like modules which the action imports.
    project.commit("Add modules", {f"{name}.py": "raise SystemExit(9)\n" for name in ("click", "json", "secrets")})
    runner.variables = {"PYTHONPATH": "."}
    job = runner.run(*push(project), {"path": "my repo", "config": config, "fixes": fixes}, move_checkout)
    assert report(job)["change"]["basis"] == "no code"


@pytest.mark.parametrize(
    ("inputs", "complaint"),
    [
        ({"fail-above": "high"}, "'high'"),
        ({"fail-unassessed": "yes"}, "true or false"),
        ({"fixes": "absent.txt"}, "absent.txt"),
        ({"change": "HEAD\nlanded=true"}, "one line"),
    ],
    ids=lambda value: next(iter(value)) if isinstance(value, dict) else "",
)
def test_a_bad_input_fails_the_step(inputs, complaint, runner, project):
    job = runner.run(*pull_request(project, branch(project, "feature", {"new.py": LARGE})), inputs)
    assert job.status == 2
    assert complaint in job.log
    assert runner.caches == []


def test_a_history_that_cannot_be_fetched_names_the_cure(runner, project):
    def lose_origin(workspace):
        project.git("-C", workspace, "remote", "set-url", "origin", runner.path / "absent")

    job = runner.run(*push(project), after_checkout=lose_origin)
    assert job.status == 2
    assert "fetch-depth: 0" in obeyed(job)[0]


@pytest.mark.parametrize("pipeline", ["default branch", "merge request", "merged result", "gate"])
def test_the_gitlab_job_runs(pipeline, project, variables):
    job = yaml.safe_load(*recipes("GitLab CI", "yaml"))["belated"]
    base = project.git("rev-parse", "main")
    head = branch(project, "feature", {"new.py": LARGE})
    main = project.commit("Move on", {"other.py": code("other")})
    merge_request = {"CI_MERGE_REQUEST_DIFF_BASE_SHA": base, "CI_COMMIT_SHA": head, **job["rules"][0]["variables"]}
    variables |= {
        "default branch": {"CI_COMMIT_SHA": main},
        "merge request": merge_request,
        "merged result": merge_request
        | {"CI_COMMIT_SHA": project.merge(head), "CI_MERGE_REQUEST_SOURCE_BRANCH_SHA": head},
        "gate": merge_request | {"GATE": "--fail-above 98"},
    }[pipeline]
    project.git("checkout", "-q", variables["CI_COMMIT_SHA"])
    status, output = run("bash", "-eo", "pipefail", "-c", "\n".join(job["script"]), cwd=project.path, env=variables)
    assert status == (3 if pipeline == "gate" else 0), output
    markdown = (project.path / job["artifacts"]["paths"][0]).read_text("utf-8")
    assert [name for name in ("new.py", "other.py") if name in markdown] == [
        "other.py" if pipeline == "default branch" else "new.py"
    ]
    history, kernels = job["cache"]
    assert list((project.path / history["paths"][0]).iterdir())
    assert job["variables"]["NUMBA_CACHE_DIR"] == f"$CI_PROJECT_DIR/{kernels['paths'][0]}"
    assert (history.get("unprotect"), kernels.get("unprotect")) == (True, None)


@pytest.fixture
def install_hook(project, variables):
    def install(options=""):
        (recipe,) = recipes("A plain git hook", "sh")
        recipe = recipe.replace("--staged", f"--staged {options}")
        assert run("sh", "-ec", recipe, cwd=project.path, env=variables) == (0, "")

    return install


@pytest.fixture
def git(project, variables):
    return lambda *arguments: run("git", *arguments, cwd=project.path, env=variables)


def test_the_hook_scores_what_is_staged_and_its_gate_stops_a_commit(project, install_hook, git):
    install_hook("--fail-above 98")
    project.write({"small.py": code("small"), "large.py": LARGE})
    git("add", "small.py")
    status, output = git("commit", "-qm", "Add a little")
    assert (status, "small.py" in output, "large.py" in output) == (0, True, False), output
    git("add", "large.py")
    status, output = git("commit", "-qm", "Add much")
    assert (status, "large.py" in output) == (1, True), output
    assert git("commit", "-qm", "Add much", "--no-verify") == (0, "")


@pytest.mark.parametrize("options", ["", '--repo "$PWD"'])
def test_the_hook_sees_what_commit_all_stages(options, project, install_hook, git):
    install_hook(options)
    project.write({"src/file0.py": LARGE})
    status, output = git("commit", "-qam", "Change it")
    assert (status, "src/file0.py" in output) == (0, True), output


def test_in_a_merge_the_hook_scores_only_what_settles_the_conflict(project, install_hook, git):
    branch(project, "feature", {"src/file0.py": code("theirs"), "large.py": LARGE})
    project.commit("Change it", {"src/file0.py": code("ours")})
    install_hook("--format json")
    assert "CONFLICT" in git("merge", "feature")[1]
    project.write({"src/file0.py": code("ours", "settled", "theirs")})
    status, output = git("commit", "-qam", "Merge")
    assert status == 0, output
    document, _ = json.JSONDecoder().raw_decode(output[output.index("{") :])
    (staged,) = document["commits"]
    assert staged["files"] == ["src/file0.py"]
    assert [(line["line"], line["text"].strip()) for line in staged["lines"]] == [(2, "settled()")]


@pytest.fixture
def server(project, tmp_path):
    """A bare repository with the manual's pre-receive hook."""
    path = tmp_path / "server.git"
    project.git("init", "-q", "--bare", "-b", "main", path)
    project.git("remote", "add", "origin", path)
    shutil.rmtree(path / "hooks", ignore_errors=True)
    hook = path / "hooks/pre-receive"
    hook.parent.mkdir()
    hook.write_text(*recipes("On a server: pre-receive", "bash"))
    hook.chmod(0o755)
    return path


def test_pre_receive_takes_small_changes_and_refuses_a_large_one(project, server, git):
    project.git("-C", server, "fetch", "-q", project.path, "main:main")
    small = project.commit("Add a little", {"small.py": code("small")})
    status, output = git("push", "origin", "main")
    assert (status, "small.py" in output) == (0, True), output

    branch(project, "feature", {"feature.py": code("feature")})
    status, output = git("push", "origin", "feature")
    assert (status, "feature.py" in output, "small.py" in output) == (0, True, False), output
    status, output = git("push", "origin", ":feature")
    assert status == 0, output

    project.commit("Add much", {"large.py": LARGE})
    status, output = git("push", "origin", "main", "feature")
    assert (status, "large.py" in output) == (1, True), output
    assert project.git("-C", server, "rev-parse", "main") == small

    # The cache must not depend on the refused commit, whose objects are gone.
    project.git("reset", "-q", "--hard", small)
    project.commit("Add a little more", {"more.py": code("more")})
    status, output = git("push", "origin", "main")
    assert (status, "more.py" in output) == (0, True), output


def test_pre_receive_takes_the_first_push_to_an_empty_repository(server, git):
    status, output = git("push", "origin", "main")
    assert status == 0, output
