"""Ids, which are text."""

from typing import Any

import numpy as np

from belated.data.raw import RawColumn
from belated.data.reader import Reader
from belated.data.wording import shortened
from belated.data.words import SURE_GAPS, id_key
from belated.errors import InputError

MAX_ID_LENGTH = 1_000
NO_ROW = -1
_SUMMARY = np.dtype([("hash", np.int64), ("length", np.int32)])
_RULE = f"An id must have from 1 to {MAX_ID_LENGTH:,} characters"


def as_id(id: Any) -> str:
    """One id, by its `id_key`."""
    is_plain_text = type(id) is str and "." not in id and "," not in id
    key = id.strip() if is_plain_text else _key(id)
    if not 0 < len(key) <= MAX_ID_LENGTH:
        raise InputError(f"{_RULE}, not {shortened(repr(id))}.")
    return key


def read_ids(reader: Reader, raw: RawColumn, may_be_empty: bool = False) -> list[str]:
    """A column of ids. A bad one is a problem."""
    keys = raw.cells.map(_key, object).tolist()
    _refuse_bad_ids(reader, raw, np.fromiter(map(len, keys), int, len(keys)), may_be_empty)
    return keys


class IdIndex:
    """Finds the rows of ids in a column of any length, by their hashes. A bad id is a problem."""

    def __init__(self, reader: Reader, raw: RawColumn) -> None:
        self._cells = raw.cells
        summaries = np.fromiter(
            ((hash(key), len(key)) for key in map(_key, raw.cells.values)), _SUMMARY, len(raw.cells.values)
        )
        _refuse_bad_ids(reader, raw, summaries["length"][raw.cells.places], may_be_empty=False)
        hashes = summaries["hash"][raw.cells.places]
        order = np.argsort(hashes, kind="stable")
        self._hashes = reader.spilled(hashes[order])
        self._rows = reader.spilled(order)

    def repeats(self) -> np.ndarray:
        """Which rows have the id of an earlier one."""
        is_repeat = np.zeros(len(self._rows), bool)
        alike = np.flatnonzero(self._hashes[1:] == self._hashes[:-1])
        rows = np.unique(self._rows[np.r_[alike, alike + 1]])
        firsts: dict[str, int] = {}
        is_repeat[rows] = [
            firsts.setdefault(key, row) != row for key, row in zip(self._keys(rows), rows.tolist(), strict=True)
        ]
        return is_repeat

    def rows_of(self, ids: list[str]) -> np.ndarray:
        """The first row with each id, or `NO_ROW`."""
        hashes = np.fromiter(map(hash, ids), np.int64, len(ids))
        found = np.full(len(ids), NO_ROW)
        pending = np.argsort(hashes)  # a search in order stays in the cache
        places = np.searchsorted(self._hashes, hashes[pending])
        while len(pending):  # a second round is for ids whose hashes collide
            is_alike = places < len(self._hashes)
            is_alike[is_alike] = self._hashes[places[is_alike]] == hashes[pending[is_alike]]
            pending = pending[is_alike]
            places = places[is_alike]
            rows = self._rows[places]
            is_same = self._keys(rows) == np.array(ids, object)[pending]
            found[pending[is_same]] = rows[is_same]
            pending = pending[~is_same]
            places = places[~is_same] + 1
        return found

    def _keys(self, rows: np.ndarray) -> np.ndarray:
        return self._cells.in_memory(self._cells.places[rows]).map(_key, object)


def _refuse_bad_ids(reader: Reader, raw: RawColumn, lengths: np.ndarray, may_be_empty: bool) -> None:
    reader.refuse(raw, (lengths > MAX_ID_LENGTH) | ((lengths == 0) & (not may_be_empty)), "which is no id", f"{_RULE}.")


def _key(id: Any) -> str:
    """A typed gap such as NaN is no id, though the text "NA" can be one."""
    key = id_key(id)
    return "" if type(id) is not str and key.lower() in SURE_GAPS else key
