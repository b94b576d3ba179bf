import os
import signal
import sys

import numpy as np
import pandas as pd
import pytest
from own_models import own_folder

import belated
from belated.evaluation.question import Question
from belated.experiments import odasc
from belated.experiments.grid import Cell, Runner
from belated.experiments.parcels import Parcel
from belated.experiments.tune import Trial, early_figure
from belated.learners.foreign.recipes import Recipe
from belated.stream.commit_guru import FEATURES
from belated.stream.reading import as_history


def listed(array):
    return array.tolist()


@pytest.fixture(scope="module")
def cells():
    history = as_history(*belated.generate(4_000))
    trial = Trial(history, None, Question(1e6, 2e6, skip=500))
    return [Cell(early_figure, (belated.ODaSC(seed=seed), "15d", trial)) for seed in range(16)]


@pytest.fixture(scope="module")
def added(tmp_path_factory):
    """A cell with a user's model, and a parcel that can't carry its code. No worker can import either module."""
    X, time, event_time = belated.generate(2_100, n_features=14, event_rate=0.3)
    history = as_history(pd.DataFrame(np.exp(X), columns=list(FEATURES)), time, event_time)
    with own_folder(tmp_path_factory.mktemp("own")) as folder:
        (folder / "own_locked.py").write_text(
            "import threading, own\nLOCK = threading.Lock()\ndef model():\n    with LOCK:\n        return own.Counts()"
        )
        parcel, locked = (Parcel.of(Recipe.load(name)) for name in ("own:Counts", "own_locked:model"))
        Runner().check_workers(locked.check)
    return Cell(odasc.run_added, ("camel", history, 1), parcel), locked


def test_a_cells_key_follows_the_users_code(tmp_path):
    def key(edit=""):
        with own_folder(tmp_path), open(tmp_path / "own_helper.py", "a") as helper:
            print(edit, file=helper, flush=True)
            return Cell(listed, (), Parcel.of(Recipe.load("own:Counts"))).key()

    assert key() == key() != key("EDITED = True")


def test_an_interrupted_run_resumes_and_a_change_reuses_nothing(tmp_path):
    def interrupt(_):
        if len(list(tmp_path.iterdir())) == 2:
            raise KeyboardInterrupt

    def reused(*arrays):
        steps = []
        assert runner.run([Cell(listed, (each,)) for each in arrays], steps.append) == [
            each.tolist() for each in arrays
        ]
        return steps[0]

    runner, arrays = Runner(1, None, tmp_path), np.arange(12.0).reshape(4, 3)
    with pytest.raises(KeyboardInterrupt):
        runner.run([Cell(listed, (each,)) for each in arrays], interrupt)
    assert [reused(*arrays), reused(*arrays), reused(*arrays + 1e-9)] == [2, 4, 0]


def test_a_cells_key_follows_its_settings(cells):
    assert len({cell.key() for cell in cells}) == len(cells)


def test_two_processes_give_the_results_of_one(cells, added):
    cells = [added[0], *cells[:4]]
    assert Runner(2).run(cells) == Runner(1).run(cells)


def test_a_dask_cluster_gives_the_same_results_although_a_worker_is_killed(cells, added):
    from distributed import LocalCluster

    own_cell, locked = added
    cells = [own_cell, *cells]

    def kill_one(_):
        steps.append(1)
        if len(steps) == 4:
            os.kill(cluster.workers[0].pid, getattr(signal, "SIGKILL", signal.SIGTERM))

    steps, local = (
        [],
        {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}},
    )
    with LocalCluster(n_workers=2, threads_per_worker=1, worker_dashboard_address="127.0.0.1:0", **local) as cluster:
        runner = Runner(scheduler=cluster.scheduler_address)
        runner.check_workers(own_cell.parcel.check)
        with pytest.raises(belated.InputError, match="On a worker of the cluster: There is no module 'own_locked'"):
            runner.check_workers(locked.check)
        assert runner.run(cells, kill_one) == Runner(1).run(cells)
    assert len(steps) == len(cells) + 1


def test_a_missing_extra_names_its_install_command(cells, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(belated.InputError, match=r'pip install "\.\[dask\]"'):
        Runner(scheduler="tcp://127.0.0.1:1").run(cells)
