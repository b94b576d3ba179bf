"""What shows only in a process of its own."""

import gzip
import os
import signal
import subprocess
import sys

import pytest
from repos import Repo

pytestmark = pytest.mark.skipif(os.name != "posix", reason="it uses signals and resource limits")
BELATED = [sys.executable, "-m", "belated"]
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


def test_a_closed_pipe_ends_quietly(cli):
    cli("demo", "--items", 2_000)
    with subprocess.Popen([*BELATED, "demo", "--items", "2000"], **PIPES) as process:
        process.stdout.close()
        assert [line for line in process.stderr if not line.startswith((b"A generated", b"Compiling"))] == []


def test_ctrl_c_ends_quietly():
    def listen():
        signal.signal(signal.SIGINT, signal.default_int_handler)

    process = subprocess.Popen([*BELATED, "demo", "--items", "3000000", "--model", "odasc"], preexec_fn=listen, **PIPES)
    process.stderr.readline()
    process.send_signal(signal.SIGINT)
    assert b"Traceback" not in process.communicate()[1]
    assert process.returncode == 130


def test_a_file_that_unpacks_past_the_limit_is_refused_under_a_cap_on_memory(write):
    import resource

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (500 << 20, 500 << 20))

    path = write(gzip.compress(bytes(1 << 24)) * 80)
    run = subprocess.run([*BELATED, "evaluate", path], preexec_fn=cap, **PIPES)
    assert (run.returncode, b"limit of 1 GB" in run.stderr) == (2, True)


def test_stream_and_git_commands_do_without_scikit_learn(tmp_path):
    Repo(tmp_path / "repo").commit("Start", {"a.py": "a()\n"})
    for command in (["demo", "--items", "500"], ["git", "score", "--repo", tmp_path / "repo"]):
        run = subprocess.run([sys.executable, "-X", "importtime", *BELATED[1:], *command], check=True, **PIPES)
        assert not any(name in run.stderr for name in (b" sklearn", b" pandas", b" matplotlib"))


def test_git_labels_does_without_numpy(tmp_path):
    Repo(tmp_path / "repo").commit("Start", {"a.py": "a()\n"})
    command = ["git", "labels", "--repo", tmp_path / "repo"]
    run = subprocess.run([sys.executable, "-X", "importtime", *BELATED[1:], *command], check=True, **PIPES)
    assert b" belated.git.labels.survey" in run.stderr
    assert b" numpy" not in run.stderr


def test_an_id_cannot_drive_a_terminal(cli, write, tmp_path):
    import pty

    items = write("id,time,x\n\x1b[31mred,1,1\n")
    assert "\x1b[31mred" in cli("update", tmp_path / "state", items).stdout
    screen, terminal = pty.openpty()
    subprocess.run([*BELATED, "score", tmp_path / "state", items], stdout=terminal, check=True)
    assert rb"\x1b[31mred" in os.read(screen, 4_096)
