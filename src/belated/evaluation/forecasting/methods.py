"""The methods that a forecast blends, each fitted to what was known at one date."""

import numpy as np

from belated.evaluation.forecasting.experience import Experience
from belated.evaluation.forecasting.hazards import Decrement
from belated.evaluation.forecasting.levels import Levels
from belated.evaluation.forecasting.projection import Hazards, Projection, risks_of_scores
from belated.evaluation.forecasting.risks import risk_factors
from belated.evaluation.forecasting.snapshot import Snapshot
from belated.evaluation.forecasting.strata import timing_feature

# Half-lives, in horizons. They lie far apart, so that one of them suits any pace of drift.
_LONG = 4
_MEDIUM = 1
_SHORT = 1 / 4
_SHORTEST = 1 / 16
# Where events are sparse, the long and the medium half-life stretch back over at least so many.
_LEAST_EVENTS = 10


class Methods:
    """Four views of the open items, or three without scores. Each has its own curve for each stratum.

    - `long_run`: a life table of the last few horizons, with each item's risk from its features.
    - `recent`: the same of the last horizon, brought to the level of its last quarter.
    - `latest`: a life table without risks, brought to the level of the very latest news.
    - `scores`: each item's score, less what it has outlived.

    Attributes:
        timing_feature: The place of the feature whose levels are the strata, if there is one.
        projections: By the method's name.
    """

    def __init__(self, known: Snapshot) -> None:
        self._known = known
        experience = Experience.sample(known)
        self._bands = experience.bands
        self._start = self._bands.locate(known.open_age)
        columns = np.ascontiguousarray(known.features[experience.rows].values.T)
        self._cuts = list(map(Levels.fit, columns, known.features.spec.is_text, strict=True))
        levels = list(map(Levels.of, self._cuts, columns, strict=True))
        self.timing_feature = timing_feature(experience, levels, known.horizon)
        stratum = np.zeros(len(experience.rows), np.uint8)
        self._stratum = np.zeros(len(known.open_rows), np.uint8)
        if self.timing_feature is not None:
            stratum = levels[self.timing_feature]
            self._stratum = self._open_levels(self.timing_feature)
        self._events = Decrement.of_events(experience, stratum)
        self._closings = Decrement.of_closings(experience, stratum)
        least_half_life = float(known.age[known.is_event][-_LEAST_EVENTS:].max(initial=0))
        self._long = max(_LONG * known.horizon, least_half_life)
        self._medium = max(_MEDIUM * known.horizon, least_half_life)
        self.projections = self._project_all(levels)

    def chances(self, later_age: np.ndarray) -> np.ndarray:
        """A row for each method, with each open item's chance of an event by its own `later_age`."""
        stop = self._bands.locate(later_age)
        return np.array([projection.chances(stop) for projection in self.projections.values()])

    def shares_of_kinds(self, later_age: np.ndarray, n_kinds: int) -> np.ndarray:
        """A row for each kind, with its share of each open item's chance, by the kinds' cause-specific hazards."""
        kind = self._known.kind[self._events.experience.rows]
        short = _SHORT * self._known.horizon
        hazards = [
            self._events._replace(has_ended=kind == each).hazards(self._medium, short) for each in range(n_kinds)
        ]
        any_event = np.sum(hazards, axis=0)
        closings = self._closings.hazards(self._medium, short)
        stop = self._bands.locate(later_age)
        chances = []
        for own in hazards:
            # To one kind, the others are more ways of closing.
            staying = (1 - any_event).clip(0) * (1 - closings).clip(0) / (1 - own).clip(np.finfo(float).eps)
            chances.append(self._project(self._alike(own), self._alike(1 - staying)).chances(stop))
        # An item to which these tables give no chance takes the shares of all the events so far.
        so_far = np.bincount(kind[kind >= 0], minlength=n_kinds)[:, None] * np.finfo(float).eps
        shares = np.array(chances) + so_far
        return shares / shares.sum(axis=0)

    def _project_all(self, levels: list[np.ndarray]) -> dict[str, Projection]:
        known = self._known
        plain = (self._events, self._closings)
        rated = [self._rated(decrement, levels) for decrement in plain]
        long_run = [Hazards(each.hazards(self._long), risk) for each, risk in rated]
        recent = [Hazards(each.hazards(self._medium, _SHORT * known.horizon), risk) for each, risk in rated]
        latest = [self._alike(each.hazards(self._long, _SHORTEST * known.horizon)) for each in plain]
        hazards = {"long_run": long_run, "recent": recent, "latest": latest}
        if known.score is not None:
            events = self._events.hazards(self._long)
            closings = self._closings.hazards(self._medium, _SHORT * known.horizon)
            risk = risks_of_scores(events, closings, self._stratum, known.score[known.open_rows])
            hazards["scores"] = [Hazards(events, risk), self._alike(closings)]
        return {name: self._project(*pair) for name, pair in hazards.items()}

    def _project(self, events: Hazards, closings: Hazards) -> Projection:
        return Projection(events, closings, self._stratum, self._start)

    def _alike(self, table: np.ndarray) -> Hazards:
        """With the same risk for every item of a stratum."""
        return Hazards(table, np.ones(len(self._stratum)))

    def _rated(self, decrement: Decrement, levels: list[np.ndarray]) -> tuple[Decrement, np.ndarray]:
        """The decrement with its items' relative risks, and those of the open items."""
        open_risk = np.ones(len(self._stratum))
        if not decrement.has_ended.any():
            return decrement, open_risk
        weight = decrement.experience.faded(self._long)
        expected = decrement.expected(decrement.hazards(self._long))
        risk = np.ones(len(weight))
        for place, factor in risk_factors(levels, weight * decrement.has_ended, weight * expected).items():
            risk *= factor[levels[place]]
            open_risk *= factor[self._open_levels(place)]
        return decrement._replace(risk=risk), open_risk

    def _open_levels(self, place: int) -> np.ndarray:
        return self._cuts[place].of(self._known.features.values[self._known.open_rows, place])
