"""The manual's `sh` and `python` blocks run, in order, and the reference names everything."""

import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

import click
import numpy as np
import pandas as pd
import pytest
from repos import Repo, import_long_history

import belated
from belated.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(page):
    return re.findall(r"^```(sh|python|toml)\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


@pytest.mark.skipif(os.name != "posix", reason="the examples are for a POSIX shell")
@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    import_long_history(repo := Repo(tmp_path / "project"))
    (repo.path / ".git/hooks").mkdir(exist_ok=True)
    monkeypatch.chdir(repo.path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    X, _, event_time = belated.generate(250, n_features=8, event_rate=0.15)
    patients = pd.DataFrame(X).add_prefix("test_").assign(outcome=np.where(event_time > 0, "ill", "well"))
    patients.to_csv("patients.csv", index=False)
    names = {}
    for language, text in examples(page):
        if language == "python":
            exec(text, names)
        elif language == "toml":
            repo.write({".belated.toml": text})
        else:
            run = subprocess.run(["sh", "-ec", text], capture_output=True, text=True)
            assert run.returncode == 0, run.stderr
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
