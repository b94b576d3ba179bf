"""Ids, which are text."""

from typing import Any

import numpy as np

from belated.data.raw import RawColumn
from belated.data.reader import Reader
from belated.data.words import SURE_GAPS, id_key
from belated.errors import InputError

MAX_ID_LENGTH = 1_000
_RULE = f"An id must have from 1 to {MAX_ID_LENGTH:,} characters"


def as_id(id: Any) -> str:
    """One id, by its `id_key`."""
    key = _key(id)
    if not 0 < len(key) <= MAX_ID_LENGTH:
        raise InputError(f"{_RULE}, not {repr(id)[:80]}.")
    return key


def read_ids(reader: Reader, raw: RawColumn, may_be_empty: bool = False) -> list[str]:
    """A column of ids. A bad one is a problem."""
    keys = raw.cells.map(_key, object).tolist()
    lengths = np.fromiter(map(len, keys), int, len(keys))
    reader.refuse(raw, (lengths > MAX_ID_LENGTH) | ((lengths == 0) & (not may_be_empty)), "which is no id", f"{_RULE}.")
    return keys


def _key(id: Any) -> str:
    """A typed gap such as NaN is no id, though the text "NA" can be one."""
    key = id_key(id)
    return "" if type(id) is not str and key.lower() in SURE_GAPS else key
