"""A live run as a file."""

import json
import math
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from belated.data.options import Options
from belated.data.schema import Schema
from belated.errors import InputError
from belated.io.archive import Archive, open_archive, require_sound, save_archive
from belated.learners.bagging.model import BaggingLearner
from belated.learners.base import Model
from belated.learners.catalogue import CLASSES
from belated.learners.hindsight.learner import HindsightLearner
from belated.learners.reasons import reasons_width
from belated.live import migrations
from belated.live.ledger import Ledger
from belated.live.pauses import Checkpoint, GuardedRun, Stray
from belated.live.run import TALLIES, Explained, Run
from belated.stream.endings import CLOSED
from belated.stream.strays import ITEMS_THAT_CONFIRM

KIND = "stream state"
VERSION = 2


class State(NamedTuple):
    """All that a monitor saves. `options` and `horizon` are those that it was made with."""

    guarded: GuardedRun
    options: Options
    horizon: float | None
    metadata: dict[str, Any]


def save_state(state: State, path: Path) -> bytes:
    """Gives the file's digest."""
    guarded = state.guarded
    run = guarded.run
    runs = {"": run} | {_prefix(place): each.run for place, each in enumerate(guarded.checkpoints)}
    for each in runs.values():
        each.tidy()
    header = {
        "model": type(run.model).__name__,
        "settings": _settings(run.model, run.wait),
        "wait": run.wait,
        "horizon": state.horizon,
        "memory": run.memory,
        "options": {name: getattr(state.options, name) for name in state.options.keywords or ()},
        "metadata": state.metadata,
        **_describe(run),
        "checkpoints": [{"jump": each.jump, **_describe(each.run)} for each in guarded.checkpoints],
        "strays": guarded.strays,
    }
    arrays: dict[str, np.ndarray] = {}
    packed: dict[str, np.ndarray] = {}
    for prefix, each in runs.items():
        if each.schema.features:
            arrays |= {prefix + name: array for name, array in _arrays(each).items()}
            packed |= {f"{prefix}learner/{name}": array for name, array in each.learner.arrays().items()}
    return save_archive(path, KIND, VERSION, header, arrays, packed)


def load_state(path: Path) -> tuple[State, bytes]:
    """The state, and its file's digest."""
    with open_archive(path, KIND, VERSION) as (header, archive):
        if header["version"] == 1:
            header = migrations.from_version_1(header, archive)
        require_sound(0 <= header["wait"] < math.inf, len(header["checkpoints"]) < ITEMS_THAT_CONFIRM)
        model = CLASSES[header["model"].lower()](**header["settings"])

        def read(description: dict[str, Any], part: Archive) -> Run:
            return _restore(Run(model, header["wait"], header["memory"]), description, part)

        run = read(header, archive)
        checkpoints = [
            Checkpoint(read(each, archive.within(_prefix(place))), float(each["jump"]))
            for place, each in enumerate(header["checkpoints"])
        ]
        strays = [Stray(*each) for each in header["strays"]]
        require_sound([len(stray.row) == len(run.schema.features) for stray in strays])
        options = Options.from_python(**header["options"])
        horizon = header.get("horizon")
        return State(
            GuardedRun(run, checkpoints, strays), options, horizon and float(horizon), dict(header["metadata"])
        ), archive.digest


def _prefix(checkpoint: int) -> str:
    return f"checkpoint{checkpoint}/"


def _settings(model: Model, wait: float) -> dict[str, Any]:
    if type(model) not in CLASSES.values():
        raise InputError(f"Only belated's own models can be saved, not {type(model).__name__}.")
    settings = asdict(model)  # type: ignore[call-overload]
    if not isinstance(settings.get("horizon"), str | None):
        settings["horizon"] = model.horizon_for(wait)
    return json.loads(json.dumps(settings, default=np.generic.item))


def _describe(run: Run) -> dict[str, Any]:
    return {
        "schema": run.schema.as_document(),
        "tallies": run.tallies,
        "dropped": run.dropped,
        "ids": list(run.ledger.ids),
        "early_events": [(id, *event) for id, event in run.ledger.early.items()],
        "first_explained": run.explained.first_item if len(run.explained.reasons) else None,
    }


def _arrays(run: Run) -> dict[str, np.ndarray]:
    given = run.schedule.unroll(run.given)
    return run.schedule.arrays() | {
        "verdicts": np.column_stack([given["score"], given["flag"], given["by_kind"]]),
        "reasons": run.explained.reasons,
        **{name: run.schedule.unroll(ring) for name, ring in run.learner.rings().items()},
        **run.learner.growing(),
    }


def _restore(run: Run, description: dict[str, Any], archive: Archive) -> Run:
    run.adopt(Schema.from_document(description["schema"]))
    if run.schema.features:
        _read_arrays(run, archive, is_released=description.get("version") == 1)
    if description["first_explained"] is not None:
        run.explained = Explained(int(description["first_explained"]), archive.array("reasons", float))
        require_sound(run.explained.reasons.shape[1:] == (reasons_width(len(run.schema.features)),))
    remembered = run.schedule.remembered()
    run.ledger = Ledger(run.ledger.memory, remembered.start, description["ids"], description["early_events"])
    run.tallies = {name: int(description["tallies"][name]) for name in TALLIES}
    run.dropped = int(description["dropped"])
    require_sound(run.ledger.count == remembered.stop)
    return run


def _read_arrays(run: Run, archive: Archive, is_released: bool) -> None:
    if is_released:
        run.schedule.restore(migrations.schedule_of_version_1(archive))
    else:
        run.schedule.restore({name: archive.array(name, like.dtype) for name, like in run.schedule.arrays().items()})
    verdicts = archive.array("verdicts", float)
    require_sound(verdicts.shape[1:] == (2 + run.n_kinds,))
    given: np.ndarray = np.zeros(len(verdicts), run.given.dtype)
    given["score"] = verdicts[:, 0]
    given["flag"] = verdicts[:, 1] > 0
    given["by_kind"] = verdicts[:, 2:]
    run.given = run.schedule.roll(given, run.given)
    n_kinds = max(len(run.schema.outcomes.positive), 1)
    require_sound(run.schedule.endings["kind"] < n_kinds, run.schedule.endings["kind"] >= CLOSED)
    learner = run.learner
    if is_released and isinstance(learner, HindsightLearner):
        migrations.restore_hindsight(learner, run, archive)
        return
    if is_released and isinstance(learner, BaggingLearner):
        migrations.restore_bagging(learner, archive)
        return
    for name, array in learner.arrays().items():
        archive.read_into(f"learner/{name}", array)
    rings = {name: run.schedule.roll(archive.array(name, like.dtype), like) for name, like in learner.rings().items()}
    learner.restore(rings | {name: archive.array(name, like.dtype) for name, like in learner.growing().items()})
