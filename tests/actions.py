"""As much of GitHub Actions as action.yml needs. Its scripts really run; the actions that it uses are stand-ins."""

import os
import re
import shutil
import subprocess
import sysconfig
import venv
from dataclasses import dataclass, field
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[1]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text("utf-8"))
OPERATORS = {"&&": " and ", "||": " or ", "!": " not "}
# Lets a new environment import this checkout and the tests' own libraries.
BORROWED_PATHS = f"{ROOT / 'src'}\n{sysconfig.get_path('purelib')}\n"


def evaluate(expression, context):
    def translate(match):
        token = match[0]
        if token in OPERATORS:
            return OPERATORS[token]
        if token.startswith("'"):
            return token
        value = context
        for key in token.split("."):
            value = value.get(key, "") if value else ""
        return repr(value)

    return eval("(" + re.sub(r"'[^']*'|&&|\|\||!(?!=)|[a-z][\w.-]*", translate, expression) + ")")


def expand(text, context):
    return re.sub(r"\$\{\{(.*?)\}\}", lambda match: str(evaluate(match[1], context)), str(text))


def borrowing_environment(path):
    """Makes an environment that has belated's dependencies without installing them, and gives its Python."""
    venv.create(path, symlinks=True)
    (next(path.glob("lib/*/site-packages")) / "borrowed.pth").write_text(BORROWED_PATHS)
    return path / "bin/python"


@dataclass
class Job:
    """What came of one run of the action."""

    status: int = 0
    log: str = ""
    summary: str = ""
    steps: dict = field(default_factory=dict)
    outputs: dict = field(default_factory=dict)


class Runner:
    """Runs jobs for the repository `origin`, each on a clean machine. Only the caches last."""

    def __init__(self, path, origin):
        self.path = path
        self.origin = origin
        self.machine = path / "machine"
        self.workspace = self.machine / "workspace"
        self.temp = self.machine / "temp"
        self.caches = []  # a ref, a key and a folder for each, oldest first
        self.installs = False  # pip takes some seconds, so most tests skip it
        self.variables = {}

    def check_out(self, sha):
        """A checkout of one commit, with no history, as actions/checkout makes by default."""
        shutil.rmtree(self.machine, ignore_errors=True)
        self.temp.mkdir(parents=True)
        self.origin.git("init", "-q", self.workspace)
        self.origin.git("-C", self.workspace, "remote", "add", "origin", self.origin.path.as_uri())
        self.origin.git("-C", self.workspace, "fetch", "-q", "--depth=1", "origin", sha)
        self.origin.git("-C", self.workspace, "checkout", "-q", sha)

    def run(self, event_name, ref, event, inputs=None, after_checkout=lambda workspace: None):
        sha = self.origin.git("rev-parse", ref)
        self.check_out(sha)
        after_checkout(self.workspace)
        job = Job()
        context = {
            "github": {
                "action_path": str(ROOT),
                "event": event | {"repository": {"default_branch": "main"}},
                "event_name": event_name,
                "ref": ref,
                "ref_name": ref.split("/", 2)[2],
                "sha": sha,
            },
            "inputs": {name: each["default"] for name, each in ACTION["inputs"].items()} | (inputs or {}),
            "runner": {"os": "Linux", "arch": "X64", "temp": str(self.temp)},
            "steps": job.steps,
        }
        summary = self.machine / "summary"
        summary.touch()
        for step in ACTION["runs"]["steps"]:
            if job.status == 0 and evaluate(step.get("if", "1"), context):
                job.steps[step["id"]] = {"outputs": self._step(step, context, job)}
        job.summary = summary.read_text("utf-8")
        job.outputs = {name: expand(each["value"], context) for name, each in ACTION["outputs"].items()}
        return job

    def _step(self, step, context, job):
        if step["id"] == "install" and not self.installs:
            return {"python": str(borrowing_environment(self.temp / "environment"))}
        if "run" in step:
            return self._script(step, context, job)
        stand_ins = {
            "actions/setup-python": self._set_up_python,
            "actions/cache/restore": self._restore,
            "actions/cache/save": self._save,
        }
        given = {name: expand(value, context) for name, value in step["with"].items()}
        return stand_ins[step["uses"].split("@")[0]](given, context["github"]["ref"])

    def _script(self, step, context, job):
        output = self.machine / "output"
        output.write_text("")
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.machine),
            "GITHUB_EVENT_NAME": context["github"]["event_name"],
            "GITHUB_OUTPUT": str(output),
            "GITHUB_REF": context["github"]["ref"],
            "GITHUB_STEP_SUMMARY": str(self.machine / "summary"),
            "RUNNER_OS": context["runner"]["os"],
            "RUNNER_TEMP": str(self.temp),
            # pip builds with the tests' hatchling, which it reads as "build isolation: 0", and downloads nothing.
            "PIP_NO_BUILD_ISOLATION": "0",
            "PIP_NO_INDEX": "1",
        }
        environment |= self.variables
        environment |= {name: expand(value, context) for name, value in step.get("env", {}).items()}
        if not self.installs:  # the checkout has its kernels already, and each job would compile them again
            environment.pop("NUMBA_CACHE_DIR", None)
        run = subprocess.run(
            [step["shell"], "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]],
            cwd=self.workspace / expand(step.get("working-directory", "."), context),
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        job.status = run.returncode
        job.log += run.stdout
        return dict(line.split("=", 1) for line in output.read_text().splitlines())

    def _set_up_python(self, given, ref):
        if not self.installs:
            return {}
        # Making an environment again keeps what it holds, so the action's own finds the dependencies there.
        return {"python-path": str(borrowing_environment(self.temp / "belated-environment").resolve())}

    def _restore(self, given, ref):
        """A run sees its own ref's caches and then the default branch's: the exact key, or the newest with a prefix."""
        outputs = {"cache-primary-key": given["key"]}
        for scope in (ref, "refs/heads/main"):
            for prefix in (given["key"], *given["restore-keys"].splitlines()):
                for saved_by, key, folder in reversed(self.caches):
                    if saved_by == scope and key.startswith(prefix):
                        shutil.copytree(folder, given["path"])
                        return outputs | {"cache-matched-key": key, "cache-hit": str(key == given["key"]).lower()}
        return outputs

    def _save(self, given, ref):
        folder = shutil.copytree(given["path"], self.path / f"cache-{len(self.caches)}")
        self.caches.append((ref, given["key"], folder))
        return {}
