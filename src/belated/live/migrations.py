"""States of earlier format versions, as today's."""

from typing import Any

import numpy as np

from belated.compiled.lanes import padded
from belated.data.durations import DAY
from belated.data.options import Options
from belated.data.released import released_column
from belated.data.schema import Column, Kind, Schema
from belated.data.words import id_key
from belated.io.archive import Archive
from belated.learners.bagging.leaves import BLOCK, NODE, WIDTH
from belated.learners.bagging.model import BaggingLearner
from belated.learners.hindsight.learner import HindsightLearner
from belated.live.run import TALLIES, Run
from belated.stream import heap, roles
from belated.stream.endings import endings_of
from belated.stream.engine import steps_of
from belated.stream.history import History
from belated.stream.schedule import DEFAULT_MEMORY, ITEM, STATE, Schedule

_STATE_1 = np.dtype(STATE.descr[:-2])
_ITEM_1 = np.dtype([("time", np.float64), ("stated_time", np.float64), ("event_time", np.float64)])
_NODE_1 = np.dtype([(name.replace("odds", "log_odds"), NODE[name]) for name in NODE.names or ()], align=True)
_LANES_1 = 8
_BLOCK_1 = np.dtype(
    [
        ("mean", np.float64, (2, _LANES_1)),
        ("half_precision", np.float64, (2, _LANES_1)),
        ("log_density_ratio", np.float64, _LANES_1),
        *((name, np.float64, (2, _LANES_1)) for name in ("weight", "squares", "variance", "lowest", "highest")),
    ]
)
# Version 1 took any number from Python for seconds. One above this is now read as milliseconds, unless the state says.
_LEAST_MILLISECONDS = 1e11


def from_version_1(header: dict[str, Any], archive: Archive) -> dict[str, Any]:
    """The header of a version 1 state."""
    ids = _today(header["ids"])
    early_ids = _today([id for id, *_ in header["early_events"]])
    return header | {
        "options": {"text": [] if header["columns"] else header["text"]},
        "schema": _schema(header, archive).as_document(),
        "tallies": dict.fromkeys(TALLIES, 0) | header["tallies"],
        "memory": None if header["memory"] == DEFAULT_MEMORY else header["memory"],
        "dropped": 0,
        "ids": ids,
        "early_events": [
            (id, [(time, 0)], count) for id, (_, time, count) in zip(early_ids, header["early_events"], strict=True)
        ],
        "first_explained": None,
        "checkpoints": [],
        "strays": [],
    }


def schedule_of_version_1(archive: Archive) -> dict[str, np.ndarray]:
    """The arrays of its schedule, which kept no item for being open, and knew only plain events."""
    [saved] = archive.array("schedule", _STATE_1)
    state = np.zeros(1, STATE)
    state[list(_STATE_1.names or ())] = saved
    state["first_open"] = max(0, min(saved["first_waiting"], saved["items"] - saved["memory"]))
    events = archive.array("events", heap.ENTRY)
    old = archive.array("items", _ITEM_1)
    items = np.zeros(len(old), ITEM)
    items["time"] = old["time"]
    items["stated_time"] = old["stated_time"]
    places = events["item"] - (saved["items"] - len(old))
    is_remembered = (places >= 0) & (places < len(old))
    places = places[is_remembered]
    items["taught_time"] = old["event_time"]
    items["taught_time"][places[events["time"][is_remembered] == old["event_time"][places]]] = np.inf
    features = archive.array("features", float)
    endings = endings_of(old["event_time"])
    return {"schedule": state, "events": events, "items": items, "endings": endings, "features": features}


def restore_bagging(learner: BaggingLearner, archive: Archive) -> None:
    """Version 1 padded to other widths, and had other constants in its leaves. Today's follow from the statistics."""
    arrays = learner.arrays()
    blocks = arrays.pop("blocks")
    arrays["nodes"] = arrays["nodes"].view(_NODE_1)
    if learner.estimator:
        arrays["clusters"] = arrays["clusters"][:, : padded(learner.estimator.max_clusters, _LANES_1)]
    for name, array in arrays.items():
        archive.read_into(f"learner/{name}", array)

    n_trees, max_leaves, n_blocks = blocks.shape
    wide = np.empty((n_trees, max_leaves, padded(n_blocks * WIDTH, _LANES_1) // _LANES_1), _BLOCK_1)
    archive.read_into("learner/blocks", wide)
    for name in set(BLOCK.names or ()) & set(_BLOCK_1.names or ()):
        for index in range(n_blocks):
            wide_index, lane = divmod(index * WIDTH, _LANES_1)
            blocks[name][:, :, index] = wide[name][:, :, wide_index, :, lane : lane + WIDTH]
    learner.restore({})
    learner.forest.refresh()


def restore_hindsight(learner: HindsightLearner, run: Run, archive: Archive) -> None:
    """Version 1 had the cautious member alone. The histories and the sharp one catch up on the remembered items."""
    for name, array in learner.cautious_arrays().items():
        archive.read_into(f"learner/{name}", array)
    items, history = run.remembered()
    schedule = run.schedule
    # An event that is still queued will come in its turn.
    is_queued = schedule.unroll(schedule.items)["taught_time"] == np.inf
    history = History(history.features, history.time, np.where(is_queued, np.nan, history.event_time))
    past = Schedule(len(run.schema.features), np.inf, memory=1)
    past.state[["items", "first_waiting", "first_open"]] = schedule.remembered().start
    for step in steps_of(past, history, np.arange(len(items))):
        learner.catch_up(step)
    rings = {name: schedule.roll(schedule.unroll(ring), ring) for name, ring in learner.rings().items()}
    learner.restore(rings | {name: array.copy() for name, array in learner.growing().items()})


def _today(ids: list[str]) -> list[str]:
    """Version 1 told "7.0" from "7". Where a state has both, each keeps its own."""
    taken = set(ids)
    keys = []
    for id in ids:
        key = id_key(id)
        keys.append(id if key in taken or not key else key)
        taken.add(key)
    return keys


def _schema(header: dict[str, Any], archive: Archive) -> Schema:
    """`update` kept its first file's options in the metadata."""
    layout = header["metadata"].get("layout")
    is_from_a_file = isinstance(layout, dict) and {"preset", "date_order", "event_time"} <= layout.keys()
    options = Options()
    if is_from_a_file:
        decimal = {".": "point", ",": "comma"}.get(layout["decimal"])
        options = Options(**{**layout, "decimal": decimal, "ignore": tuple(layout["ignore"])})
    schema = roles.with_named_roles(Schema(ignored=options.ignore), options)
    if not (described := header["columns"]):
        return schema
    values = archive.array("features", float)
    features = [
        Column.named(name, options)
        if place in described["undecided"]
        else released_column(name, is_text, values[:, place], options)
        for place, (name, is_text) in enumerate(zip(described["names"], described["is_text"], strict=True))
    ]
    times = archive.array("items", _ITEM_1)["stated_time"]
    name = roles.names_for("time", schema, options)[0]
    time = Column(
        name,
        Kind.TIME,
        decimal=features[0].decimal,
        date_order=options.date_order,
        time_unit="s" if len(times) and np.median(abs(times)) >= _LEAST_MILLISECONDS else None,
        has_time_of_day=bool((times % DAY > 0).any()) or None,
    )
    return schema.with_features(features).with_role("time", time)
