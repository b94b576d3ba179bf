"""Table files: which column is the target, and which of its values is the positive class."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from belated.data.features import Features, as_number_or_truth, is_missing
from belated.errors import InputError
from belated.io.table import Table


@dataclass(frozen=True)
class LabelledTable:
    """The rows of a file that have a label."""

    features: Features
    is_positive: np.ndarray
    weights: np.ndarray | None
    rows: np.ndarray
    notes: list[str]


def read_labelled(
    path: Path,
    target: str,
    positive: str | None = None,
    *,
    id: str | None = None,
    weight: str | None = None,
    ignore: tuple[str, ...] = (),
    text: tuple[str, ...] = (),
    decimal: str | None = None,
) -> LabelledTable:
    table = Table(path, decimal)
    table.require_rows()
    target = _find_target(table, target)
    weight = weight and table.require(weight, "Correct --weight.")
    left_out = {target, weight, find_id(table, id), *table.require_all(ignore, "--ignore")}
    features = table.features([name for name in table.names if name not in left_out], table.require_all(text, "--text"))
    labels = table.text(target)
    labelled = np.array([not is_missing(label) for label in labels])
    rows = np.flatnonzero(labelled)
    if not labelled.all():
        table.notes.append(f"Left out {table.n_rows - len(rows):,} rows with no {target}.")
    is_positive = choose_positives([labels[row] for row in rows], target, positive, table.notes)
    weights = None
    if weight:
        weights = table.numbers(weight)
        table.refuse(weight, labelled & ~(weights > 0), "but a weight must be above 0. Correct it, or remove the row.")
        weights = weights[rows]
    return LabelledTable(features[rows], is_positive, weights, rows, table.notes)


def find_id(table: Table, name: str | None) -> str | None:
    return table.require(name, "Correct --id.") if name else table.find("id")


def _find_target(table: Table, target: str) -> str:
    if found := table.find(target, f"column{target}"):
        return found
    if target.lower() in ("first", "last"):
        return table.names[0 if target.lower() == "first" else -1]
    return table.require(target, "Give --target a column's name, or first or last.")


def _class_key(label: str) -> str:
    """One spelling for 1, 1.0, True and yes, and for a word in any letter case."""
    number = as_number_or_truth(label)
    return label.strip().casefold() if number is None else repr(number)


def choose_positives(labels: list[str], target: str, positive: str | None, notes: list[str]) -> np.ndarray:
    keys = {label: _class_key(label) for label in dict.fromkeys(labels)}
    spellings = {key: label for label, key in reversed(keys.items())}
    counts = Counter(map(keys.__getitem__, labels))
    shown = ", ".join(repr(spellings[key]) for key, _ in counts.most_common(8)) + ", …" * (len(counts) > 8)
    if len(counts) < 2:
        raise InputError(
            f"{target!r} has only one class ({shown or 'none'}). Add rows of the other, or change --target."
        )
    if positive is None and len(counts) > 2:
        raise InputError(f"{target!r} has {len(counts):,} classes: {shown}. Name the positive one with --positive.")
    chosen = min(sorted(counts, reverse=True), key=counts.__getitem__) if positive is None else _class_key(positive)
    if chosen not in counts:
        raise InputError(f"No row has {positive!r} in {target!r}. Give --positive one of {shown}.")
    notes.append(f"The positive class is {target} = {spellings[chosen]}.")
    return np.array([keys[label] == chosen for label in labels])
