"""The manual's examples run in order and print what it shows, and the reference names everything.

A `sh` or `python` block is run. An `output` block holds lines that the block before it prints, in their order and
with "…" for those left out.
"""

import inspect
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import click
import pytest
from repos import Repo, import_long_history

import belated
from belated.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# A command of ours that needs nothing of a shell but quotes and comments.
PLAIN_COMMAND = re.compile(r"belated [^|&;<>$`\\]*")


def examples(page):
    return re.findall(r"^```(sh|python|toml|output)\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


@pytest.fixture(scope="module")
def example_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    with chdir(folder):
        runpy.run_path(str(ROOT / "docs/examples.py"), run_name="__main__")
    return folder


def run_shell(script, cli):
    """A script's messages and results. Plain commands run in this process, which saves a second or two on each."""
    lines = script.splitlines()
    if all(map(PLAIN_COMMAND.fullmatch, lines)):
        results = [cli(*shlex.split(line, comments=True)[1:]) for line in lines]
        return "".join(result.stderr + result.stdout for result in results)
    run = subprocess.run(["sh", "-ec", script], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return run.stderr + run.stdout


def wording(line):
    """A line without its figures, whose last digits may differ from one processor to another."""
    return " ".join(re.sub(r"[-+]?\d[\d,.]*", "0", line).split())


def assert_shown(shown, printed):
    remaining = map(wording, printed.splitlines())
    for line in shown.splitlines():
        assert line == "…" or wording(line) in remaining, f"{line!r} is not in its place in:\n{printed}"


@pytest.mark.skipif(os.name != "posix", reason="the examples are for a POSIX shell")
@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_the_examples_run(page, example_files, cli, capsys, tmp_path, monkeypatch):
    repo = Repo(tmp_path / "project")
    if any("belated git" in text for _, text in examples(page)):
        import_long_history(repo)
        (repo.path / ".git/hooks").mkdir(exist_ok=True)
    shutil.copytree(example_files, repo.path, dirs_exist_ok=True)
    monkeypatch.chdir(repo.path)
    monkeypatch.syspath_prepend(repo.path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    names = {}
    printed = ""
    for language, text in examples(page):
        if language == "python":
            exec(text, names)
            printed = capsys.readouterr().out
        elif language == "sh":
            printed = run_shell(text, cli)
        elif language == "toml":
            repo.write({".belated.toml": text})
        else:
            assert_shown(text, printed)
    if page.name == "ci.md":  # the hook runs on git's own index for `commit -a`
        repo.write({"src/file0.py": "changed()\n"})
        identity = ["-c", "user.name=A", "-c", "user.email=a@example.org"]
        run = subprocess.run(["git", *identity, "commit", "-am", "Change"], capture_output=True, text=True, check=True)
        assert "Read first: src/file0.py" in run.stderr


def commands(group, prefix):
    for name, command in group.commands.items():
        yield from (
            commands(command, f"{prefix} {name}")
            if isinstance(command, click.Group)
            else [(f"{prefix} {name}", command)]
        )


def test_the_reference_names_every_command_option_and_setting():
    reference = (ROOT / "docs/reference.md").read_text("utf-8")
    wanted = set(belated.__all__)
    for name, command in commands(main, "belated"):
        wanted |= {name, *(option.opts[0] for option in command.params if isinstance(option, click.Option))}
    for name in set(belated.__all__) - {"InputError"}:
        wanted |= set(inspect.signature(getattr(belated, name)).parameters)
    assert [name for name in wanted if not re.search(rf"{re.escape(name)}(?![-\w])", reference)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8").lower())
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
