"""When events have all but stopped, the scores follow them down.

The cautious member holds its level through a dip in events, as those often just go unrecorded. This is the limit to
that patience, and it also covers a horizon within which no event ever comes.
"""

import math

from belated.learners.hindsight.risk import sigmoid
from belated.learners.hindsight.trainer import Trainer

# The test is on the items whose horizon ended within the last half horizon.
_OLDEST = 1.5
# They must have had under this share of the events that today's scores would give them.
_DRY = 0.2
_PRIOR_EVENTS = 0.5


def drought_shift(trainer: Trainer, now: float, by_horizon: float) -> float:
    """What to add to the log-odds: 0, or less in a drought. `by_horizon` turns a risk into log-odds."""
    entries = trainer.book.entries()
    age = now - entries.time
    is_included = entries.inclusion_probability > 0
    [rows] = ((age > trainer.horizon) & (age <= _OLDEST * trainer.horizon) & is_included).nonzero()
    if len(rows) == 0:
        return 0.0
    weights = 1 / entries.inclusion_probability[rows]
    in_time = (entries.delay <= trainer.horizon) & is_included
    # As many events come in half a horizon as its items will have, so fresh ones end a drought at once.
    is_fresh = in_time & (age - entries.delay <= (_OLDEST - 1) * trainer.horizon)
    fresh = (1 / entries.inclusion_probability[is_fresh]).sum()
    seen = max(weights[in_time[rows]].sum(), fresh) + _PRIOR_EVENTS
    expected = (weights * sigmoid(trainer.risks(rows) + by_horizon)).sum()
    return min(math.log(seen / (_DRY * expected + 1e-300)), 0.0)
