"""The ids, times and text that a foreign model sees, and a history does not hold."""

from typing import Any

import numpy as np

from belated.data.frames import raw_table
from belated.errors import InputError
from belated.learners.base import Model
from belated.learners.foreign.itemwise import Arrivals
from belated.learners.foreign.model import ForeignModel
from belated.stream.history import History, time_order
from belated.stream.reading import Stream


def for_stream(model: Model, stream: Stream) -> Model:
    """The model, ready to replay a stream that was read with its ids. belated's own need nothing."""
    if not isinstance(model, ForeignModel):
        return model
    time = stream.history.time
    ids = stream.rows if stream.ids is None else stream.ids
    return model.for_items(Arrivals(time_order(time), ids, time, stream.texts))


def arrivals_given(history: History, X: Any, ids: Any) -> Arrivals:
    """Those of a history that was read from a caller's `X`. With no `ids`, the row numbers stand for them."""
    n_items = len(history.time)
    ids = range(n_items) if ids is None else list(ids)
    if len(ids) != n_items:
        raise InputError(f"X and ids must be equally long, not {n_items} and {len(ids)}.")
    spec = history.features.spec
    text_columns = np.flatnonzero(spec.is_text)
    columns = raw_table(X).columns if len(text_columns) else []
    texts = {spec.names[place]: columns[place].cells for place in text_columns}
    return Arrivals(time_order(history.time), ids, history.time, texts)
