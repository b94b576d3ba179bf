"""A live run as a file."""

import json
import math
import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from belated.data.features import FeatureSpec
from belated.errors import InputError
from belated.io.archive import Archive, open_archive, require_sound, save_archive
from belated.learners.bagging.model import OB, OOB, ODaSC
from belated.learners.hindsight.model import Hindsight
from belated.live.columns import Columns
from belated.live.ledger import Ledger
from belated.live.run import TALLIES, Run

KIND, VERSION = "stream state", 1
_MODELS: dict[str, Any] = {kind.__name__: kind for kind in (Hindsight, ODaSC, OOB, OB)}


def save_run(run: Run, metadata: dict[str, Any], path: str | os.PathLike[str]) -> None:
    if type(run.model) not in _MODELS.values():
        raise InputError(f"Only belated's own models can be saved, not {type(run.model).__name__}.")
    run.require_whole()
    run.tidy()
    settings = asdict(run.model)  # type: ignore[call-overload]
    if not isinstance(settings.get("horizon"), str | None):
        settings["horizon"] = run.model.horizon_for(run.wait)
    header = {
        "model": type(run.model).__name__,
        "settings": json.loads(json.dumps(settings, default=np.generic.item)),
        "wait": run.wait,
        "memory": run.ledger.memory,
        "text": run.text,
        "columns": run.columns and {**run.columns.schema._asdict(), "undecided": sorted(run.columns.undecided)},
        "tallies": run.tallies,
        "ids": list(run.ledger.ids),
        "early_events": [(id, *rest) for id, rest in run.ledger.early.items()],
        "metadata": metadata,
    }
    arrays, packed = {}, {}
    if run.columns:
        rings = {"verdicts": run.verdicts, "memos": run.learner.memos}
        arrays = run.schedule.arrays() | {name: run.schedule.unroll(ring) for name, ring in rings.items()}
        packed = {f"learner/{name}": array for name, array in run.learner.arrays().items()}
    save_archive(Path(path), KIND, VERSION, header, arrays, packed)


def load_run(path: str | os.PathLike[str]) -> tuple[Run, dict[str, Any]]:
    with open_archive(Path(path), KIND, VERSION) as (header, archive):
        require_sound(0 <= header["wait"] < math.inf)
        run = Run(_MODELS[header["model"]](**header["settings"]), header["wait"], header["memory"], header["text"])
        if columns := header["columns"]:
            run.adopt(Columns(FeatureSpec.from_header(columns), columns["undecided"]))
            _read_arrays(run, archive)
        remembered = run.schedule.remembered()
        run.ledger = Ledger(header["memory"], remembered.start, header["ids"], header["early_events"])
        run.tallies = {name: int(header["tallies"][name]) for name in TALLIES}
        require_sound(run.ledger.count == remembered.stop)
        return run, dict(header["metadata"])


def _read_arrays(run: Run, archive: Archive) -> None:
    run.schedule.restore(archive)
    run.verdicts = run.schedule.roll(archive.array("verdicts", float), run.verdicts)
    run.learner.memos = run.schedule.roll(archive.array("memos", float), run.learner.memos)
    for name, array in run.learner.arrays().items():
        archive.read_into(f"learner/{name}", array)
    run.learner.restore()
