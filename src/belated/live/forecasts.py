"""A forecast from what a live run remembers."""

from typing import Any, NamedTuple

import numpy as np

from belated.data.durations import Duration
from belated.data.options import Options
from belated.data.schema import Kind, Schema
from belated.data.words import name_key
from belated.errors import InputError
from belated.evaluation.extras import Extras, segments_of_numbers
from belated.evaluation.forecasting.forecast import Forecast, forecast_history
from belated.evaluation.forecasting.request import Request
from belated.evaluation.groups import Segments
from belated.learners.base import Offer
from belated.live.run import Run
from belated.stream.history import History
from belated.stream.reading import Stream, read_moment


class Memory(NamedTuple):
    """A copy of a run's remembered items, with their scores if those are chances."""

    history: History
    ids: np.ndarray
    score: np.ndarray | None
    schema: Schema
    horizon: float

    @classmethod
    def of(cls, run: Run, horizon: float) -> Memory:
        items, history = run.remembered()
        if len(items) == 0:
            raise InputError("There are no items to forecast for yet.")
        score = run.given_to(items)["score"].copy() if Offer.CHANCES in run.model.offers else None
        return cls(history.select(np.arange(len(items))), run.ids_of(items), score, run.schema, horizon)

    def forecast(
        self,
        options: Options,
        as_of: Any,
        within: Duration | None,
        period: str | None,
        amount: str | None,
        by: str | None,
    ) -> Forecast:
        """`amount` and `by` name features."""
        if as_of is not None:
            stream = Stream(self.history, np.arange(len(self.ids)), self.schema)
            as_of = read_moment(as_of, options.spell("as_of"), options, stream)
        request = Request.read(self.history, options, self.horizon, as_of, within, period)
        extras = Extras(
            amount=self._amounts(self._place_of(amount, options.spell("amount"))) if amount else None,
            segments=self._segments(self._place_of(by, options.spell("by"))) if by else None,
        )
        return forecast_history(self.history, self.score, request, extras)

    def _place_of(self, name: str, option: str) -> int:
        if (place := self.schema.places.get(name_key(name))) is None:
            features = ", ".join(self.schema.spec.names)
            raise InputError(f"The state has no feature {name!r}. Give {option} one of {features}.")
        return place

    def _amounts(self, place: int) -> np.ndarray:
        """A gap or a negative amount puts nothing at stake."""
        column = self.schema.features[place]
        if column.kind in (Kind.TEXT, Kind.TIME):
            raise InputError(f"{column.name!r} holds {column.kind.value}, and an amount is a number. Name another.")
        values = self.history.features.values[:, place]
        return np.where(values >= 0, values, 0.0)

    def _segments(self, place: int) -> Segments:
        column = self.schema.features[place]
        values = self.history.features.values[:, place]
        if column.kind != Kind.TEXT:
            return segments_of_numbers(column.name, values)
        # A run keeps a category's code and not its text, so an item has to stand for it.
        codes, firsts, places = np.unique(values, return_index=True, return_inverse=True)
        labels = [
            "(gap)" if np.isnan(code) else f"as item {id}" for code, id in zip(codes, self.ids[firsts], strict=True)
        ]
        return Segments(column.name, labels, places)
