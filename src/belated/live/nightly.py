"""A live run fed from files."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from belated.errors import InputError
from belated.evaluation.leaks import refuse_leaks
from belated.io.output import remove_drafts
from belated.learners.base import Model
from belated.live.monitor import Monitor, Scores
from belated.stream.files import Layout, StreamFile, read_events, read_feed
from belated.stream.history import History

# A clock below this is not Unix time, but seconds from some start of the user's own.
_OWN_EPOCH = 10_000_000


@dataclass(frozen=True)
class Outcome:
    """The items of a file, their scores, and the counts that the file raised."""

    monitor: Monitor
    items: StreamFile
    scores: Scores
    changes: dict[str, int]


@contextmanager
def locked(state: Path, on_waiting: Callable[[], object]) -> Iterator[None]:
    """Keep other updates out. The system lets go of the lock however the process ends."""
    lock = FileLock(f"{state.resolve()}.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        on_waiting()
        lock.acquire()
    try:
        remove_drafts(state)
        yield
    finally:
        lock.release()


def start(model: Model, wait: float, memory: int, items: Path, options: dict[str, Any]) -> tuple[Monitor, StreamFile]:
    """A monitor for the features of its first file. It remembers how that file was laid out."""
    layout = Layout(**options)
    feed = read_feed(items, layout, None, could_be_days=True)
    refuse_leaks(feed.history, feed.kept)
    model, history = feed.prepare(model)
    text = [name for name, is_text in zip(*history.features.spec, strict=True) if is_text]
    monitor = Monitor(model, wait, memory=memory, features=history.features.spec.names, text=text)
    monitor.metadata["layout"] = asdict(layout)
    return monitor, feed


def read_items(monitor: Monitor, items: Path, options: dict[str, Any]) -> StreamFile:
    return read_feed(items, _layout(monitor, options), monitor.columns, abs(monitor.clock) > _OWN_EPOCH)


def feed(
    monitor: Monitor,
    items: StreamFile,
    events: Path | None,
    options: dict[str, Any],
    explain: bool,
    progress: Callable[[int], object],
) -> Outcome:
    (_, history), before = items.prepare(monitor.model), monitor.counts()
    could_be_days = history.time.max(initial=monitor.clock) > _OWN_EPOCH
    event_ids, event_times, notes = (
        read_events(events, _layout(monitor, options), could_be_days) if events else ([], history.time[:0], [])
    )
    ids = _ids_from_contents(history) if items.ids is None else items.ids
    scores = monitor.observe_many(ids, *history, events=(event_ids, event_times), explain=explain, progress=progress)
    changes = {name: count - before[name] for name, count in monitor.counts().items()}
    return Outcome(monitor, replace(items, notes=items.notes + notes), scores, changes)


def _layout(monitor: Monitor, options: dict[str, Any]) -> Layout:
    """The first file's layout, with the options given now in place of its own."""
    saved = monitor.metadata.get("layout", {})
    if options["preset"] not in (None, saved.get("preset")):
        raise InputError("This state was not made with that preset. Leave out --preset, or start a new state.")
    return Layout(**{name: value or saved.get(name, value) for name, value in options.items()})


def _ids_from_contents(history: History) -> list[str]:
    """For a file with no ids, so that running it twice still changes nothing twice. Equal rows are numbered."""
    seen: Counter[bytes] = Counter()
    ids = []
    for time, row in zip(history.time, history.features.values + 0.0, strict=True):
        digest = hashlib.blake2b(time.tobytes() + row.tobytes(), digest_size=10).digest()
        seen[digest] += 1
        ids.append(f"#{digest.hex()}-{seen[digest]}")
    return ids
