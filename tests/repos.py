"""Git repositories for the tests."""

import os
import random
import subprocess

DAY = 86_400
START = 1_600_000_000
# A test's repository needs no upkeep, for which git would start one more process after each commit, and no syncs.
QUICK = ("-c", "maintenance.auto=false", "-c", "core.fsync=none")


class Repo:
    def __init__(self, path, *options):
        self.path, self.now = path, START
        path.mkdir()
        self.git("init", "-q", "-b", "main", *options)

    def git(self, *arguments, author="Ada <ada@example.org>", input=None, check=True, **variables):
        name, email = author.rstrip(">").split(" <")
        environment = {"PATH": os.environ["PATH"], "HOME": str(self.path), "GIT_CONFIG_NOSYSTEM": "1"}
        for role in ("AUTHOR", "COMMITTER"):
            environment |= {
                f"GIT_{role}_NAME": name,
                f"GIT_{role}_EMAIL": email,
                f"GIT_{role}_DATE": f"{self.now} +0000",
            }
        run = subprocess.run(
            ["git", *QUICK, *arguments],
            cwd=self.path,
            env=environment | variables,
            input=input,
            capture_output=True,
            check=check,
        )
        return run.stdout.decode(errors="replace").strip()

    def write(self, files):
        for name, content in files.items():
            path = self.path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink()
            else:
                path.write_bytes(content.encode() if isinstance(content, str) else content)

    def commit(self, message, files=None, **options):
        self.now += DAY
        self.write(files or {})
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message, **options)
        return self.git("rev-parse", "HEAD")

    def merge(self, *branches):
        """Conflicts are committed with both sides, less the markers."""
        self.now += DAY
        self.git("merge", "--no-ff", "--no-commit", *branches, check=False)
        for path in self.path.glob("*.py"):
            lines = path.read_text().splitlines(keepends=True)
            path.write_text("".join(line for line in lines if line[:7] not in ("<" * 7, "=" * 7, ">" * 7)))
        return self.commit("Merge")


def code(*names):
    return "".join(f"{name}()\n" for name in names)


def grow_tangled_history(repo, seed, steps=45):
    """Edits, re-indents, reverts, renames and merges with conflicts, on three branches. Some lines repeat."""
    draw, branches = random.Random(seed), ["main", "left", "right"]
    repo.commit("Start", {f"{name}.py": code(*(f"{name}{line}" for line in range(25))) for name in "ab"})
    for branch in branches[1:]:
        repo.git("branch", branch)
    for step in range(steps):
        repo.git("checkout", "-q", draw.choice(branches))
        path, action = draw.choice(sorted(repo.path.glob("*.py"))), draw.random()
        lines = path.read_text().splitlines(keepends=True)
        start = draw.randrange(len(lines))
        if action < 0.25:
            repo.merge(draw.choice(branches))
        elif action < 0.3:
            repo.commit("Rename", {path.name: None, f"{path.name[0]}{step}.py": "".join(lines)})
        elif action < 0.4:
            repo.commit("Try", {path.name: "".join(lines[:start] + lines[start + 2 :]) + "end()\n"})
            repo.commit("Undo", {path.name: "".join(lines)})
        elif action < 0.5:
            repo.commit("Indent", {path.name: "".join(lines[:start] + ["  " + line for line in lines[start:]])})
        else:
            lines[start : start + draw.randrange(3)] = [
                f"x{draw.choice([step, 0])}()\n" for _ in range(draw.randrange(1, 4))
            ]
            repo.commit(draw.choice(["Fix it", "Change it"]), {path.name: "".join(lines)})
    repo.git("checkout", "-q", "main")
    for branch in branches[1:]:
        repo.merge(branch)


def import_long_history(repo, count=900):
    """Each commit adds a file; a large or nested one is likelier to be fixed some commits later."""
    draw, text, due = random.Random(0), "", {}
    for step in range(count):
        if step in due:
            message, (name, content) = "Fix a crash", due[step]
            content = content.replace("line0", "mended")
        else:
            size, depth = int(draw.lognormvariate(2, 1)) + 1, draw.choice([0, 16])
            message, name = "Add a feature", f"src/file{step}.py"
            content = code(*(f"{' ' * depth}line{line}_{step}" for line in range(size)))
            if draw.random() < size / 100 + depth / 50:
                due[step + draw.randrange(1, 60)] = name, content
        repo.now += DAY
        text += f"commit refs/heads/main\ncommitter Ada <ada@example.org> {repo.now} +0000\n"
        text += f"data {len(message)}\n{message}\n"
        text += f"M 100644 inline {name}\ndata {len(content)}\n{content}\n"
    repo.git("fast-import", "--quiet", input=text.encode())
    repo.git("reset", "-q", "--hard")
