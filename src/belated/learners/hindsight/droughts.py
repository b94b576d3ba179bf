"""When events have all but stopped, the scores follow them down.

The cautious member holds its level through a dip in events, as those often just go unrecorded. This is the limit to
that patience, and it also covers a horizon within which no event ever comes.
"""

import math

import numpy as np

from belated.compiled import kernel
from belated.learners.hindsight.scoring import chance
from belated.learners.hindsight.trainer import Trainer

# The test is on the items whose horizon ended within the last half horizon.
_OLDEST = 1.5
# They must have had under this share of the events that today's scores would give them.
_DRY = 0.2
_PRIOR_EVENTS = 0.5


def drought_shift(trainer: Trainer, now: float, by_horizon: float) -> float:
    """What to add to the log-odds: 0, or less in a drought. `by_horizon` turns a risk into log-odds."""
    entries = trainer.book.entries()
    seen, fresh, expected = _count_events(
        now,
        entries.time,
        entries.delay,
        entries.inclusion_probability,
        trainer.risks(),
        float(trainer.horizon),
        by_horizon,
    )
    if expected == 0:
        return 0.0
    # As many events come in half a horizon as its items will have, so fresh ones end a drought at once.
    return min(math.log((max(seen, fresh) + _PRIOR_EVENTS) / (_DRY * expected + 1e-300)), 0.0)


@kernel
def _count_events(
    now: float,
    time: np.ndarray,
    delay: np.ndarray,
    inclusion_probability: np.ndarray,
    risk: np.ndarray,
    horizon: float,
    by_horizon: float,
) -> tuple[float, float, float]:
    """Events within the horizon: of the items under test, of the last half horizon, and expected of the former."""
    seen = 0.0
    fresh = 0.0
    expected = 0.0
    for place in range(len(time)):
        age = now - time[place]
        if age > _OLDEST * horizon or inclusion_probability[place] == 0:
            continue
        weight = 1 / inclusion_probability[place]
        events = weight * (delay[place] <= horizon)
        fresh += events * (age - delay[place] <= (_OLDEST - 1) * horizon)
        if age > horizon:
            seen += events
            expected += weight * chance(risk[place] + by_horizon)
    return seen, fresh, expected
