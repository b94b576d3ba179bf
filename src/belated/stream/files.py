"""Stream files: which column is what."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from belated.data.features import Features
from belated.data.times import DAY
from belated.errors import InputError
from belated.io.table import Table
from belated.learners.base import Model
from belated.stream import commit_guru
from belated.stream.history import History, check_times


@dataclass(frozen=True)
class Layout:
    """The options that say how to read a stream file. A column left as None has its usual name."""

    time: str | None = None
    event_time: str | None = None
    id: str | None = None
    label: str | None = None
    delay: str | None = None
    ignore: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    preset: str | None = None
    decimal: str | None = None
    date_order: str | None = None


@dataclass(frozen=True)
class StreamFile:
    """The valid rows of a file, in its order."""

    history: History
    rows: np.ndarray
    ids: np.ndarray | None = None
    preset: str | None = None
    notes: list[str] = field(default_factory=list)
    kept: set[str] = field(default_factory=set)

    def prepare(self, model: Model) -> tuple[Model, History]:
        """With the preset's knowledge, if there is one."""
        if not self.preset:
            return model, self.history
        model, features = commit_guru.prepare(model, self.history.features)
        return model, self.history._replace(features=features)


def read_stream(path: Path, layout: Layout, with_ids: bool = False) -> StreamFile:
    """A history, with its events."""
    table = Table(path, layout.decimal, layout.date_order)
    roles = _find_roles(table, layout, need_events=True)
    table.require_rows()
    return _read_items(table, layout, roles, None, with_ids)


def read_feed(path: Path, layout: Layout, columns: Any, could_be_days: bool) -> StreamFile:
    """New items for a live run, which knows its `columns` unless these are its first. Events are optional."""
    table = Table(path, layout.decimal, layout.date_order, could_be_days)
    if columns is None:
        table.require_rows()
    return _read_items(table, layout, _find_roles(table, layout, need_events=False), columns, with_ids=True)


def read_events(path: Path, layout: Layout, could_be_days: bool) -> tuple[list[str], np.ndarray, list[str]]:
    """The ids and times of events, and notes. A row with no time is no event."""
    table = Table(path, layout.decimal, layout.date_order, could_be_days)
    id = table.find(layout.id or "id", "id") or table.require("id", "Each event needs its item's id.")
    cure = "Each event needs its time."
    [time] = table.times(
        table.find(layout.event_time or "event_time", "event_time", "time") or table.require("event_time", cure)
    )
    ids, given = np.array(table.text(id), object), ~np.isnan(time)
    table.refuse(id, given & (ids == ""), "but each event needs its item's id.")
    if not given.all():
        table.notes.append(f"Left out {np.count_nonzero(~given):,} rows of {path.name} with no event time.")
    return ids[given].tolist(), time[given], table.notes


def _read_items(table: Table, layout: Layout, roles: dict[str, str], columns: Any, with_ids: bool) -> StreamFile:
    time, event_time = _read_times(table, roles)
    if layout.preset:
        if layout.ignore or layout.text:
            raise InputError("The preset chooses its own features. Leave out --ignore and --text, or --preset.")
        features, valid = commit_guru.read_features(table)
    else:
        features, valid = _read_features(table, layout, roles, columns), np.ones(table.n_rows, bool)
    rows = np.flatnonzero(valid)
    history = History(features, time, event_time)
    history = history if valid.all() else history.select(rows)
    check_times(history.time, history.event_time, lambda row: table.locate(int(rows[row])))
    ids = np.array(table.text(roles["id"]), object)[rows] if with_ids and "id" in roles else None
    return StreamFile(
        history,
        rows,
        ids,
        layout.preset,
        table.notes,
        table.require_all(layout.keep, "--keep") if columns is None else set(),
    )


def _read_features(table: Table, layout: Layout, roles: dict[str, str], columns: Any) -> Features:
    if columns is None:
        left_out = {*table.require_all(layout.ignore, "--ignore"), *roles.values()}
        return table.features(
            [name for name in table.names if name not in left_out], table.require_all(layout.text, "--text")
        )
    used = {*roles.values(), *map(table.find, [*layout.ignore, *columns.names])}
    if unknown := [name for name in table.names if name not in used]:
        table.notes.append(f"Left out columns that the model does not know: {', '.join(unknown)}.")
    return table.features_like(columns.schema, columns.undecided)


def _find_roles(table: Table, layout: Layout, need_events: bool) -> dict[str, str]:
    """The file's column for each of time, event_time, label, delay and id that it has."""
    usual = commit_guru.COLUMNS if layout.preset else {}
    if layout.event_time and (layout.label or layout.delay):
        raise InputError("--label and --delay stand in for --event-time. Give them or it, not both.")
    by_label = layout.label or layout.delay or (layout.preset and not layout.event_time)
    if by_label and not (layout.preset or (layout.label and layout.delay)):
        raise InputError("--label and --delay go together: whether each item had an event, and after how many days.")
    roles = {}
    for role in ("time", *(("label", "delay") if by_label else ("event_time",)), "id"):
        names = (getattr(layout, role),) if getattr(layout, role) else usual.get(role, (role,))
        is_needed = (
            bool(layout.id) if role == "id" else role == "time" or need_events or (role == "delay" and "label" in roles)
        )
        if is_needed or table.find(*names):
            roles[role] = table.find(*names) or table.require(names[0], _cure(table, layout, role))
    return roles


def _cure(table: Table, layout: Layout, role: str) -> str:
    if not layout.preset and table.find(*commit_guru.COLUMNS["label"]):
        return "For a Commit Guru file, add --preset commit-guru."
    option = f"Name the right one with --{role.replace('_', '-')}"
    return f"{option}, or give --label with --delay." if role == "event_time" else f"{option}."


def _read_times(table: Table, roles: dict[str, str]) -> list[np.ndarray]:
    if "event_time" in roles:
        return table.times(roles["time"], roles["event_time"])
    [time] = table.times(roles["time"])
    if "label" not in roles:
        return [time, np.full(len(time), np.nan)]
    cure = "A label is 1 or 0, True or False, yes or no."
    label, delay = table.numbers(roles["label"], cure), table.numbers(roles["delay"])
    table.refuse(roles["label"], ~np.isin(label, (0, 1)), f"which is not a label. {cure}")
    table.refuse(roles["delay"], (label == 1) & ~(delay >= 0), "but the row had an event. Give its delay, in days.")
    return [time, np.where(label == 1, time + delay * DAY, np.nan)]
