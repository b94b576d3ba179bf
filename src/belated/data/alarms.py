"""What an alarm is, and its kinds."""

from typing import NamedTuple

MISSING = "missing"
CONSTANT = "constant"
RESCALED = "rescaled"
NEW_CATEGORIES = "new_categories"
VOLUME = "volume"
FLAG_RATE = "flag_rate"
EVENTS_STOPPED = "events_stopped"
BEHIND_BASELINE = "behind_baseline"
DECAY = "decay"
KINDS = (MISSING, CONSTANT, RESCALED, NEW_CATEGORIES, VOLUME, FLAG_RATE, EVENTS_STOPPED, BEHIND_BASELINE, DECAY)


class Alarm(NamedTuple):
    """A sign that the feed or the model is broken.

    Attributes:
        kind: One of `KINDS`.
        column: The feature that it is about, if it is about one.
        message: What was seen and what was usual, in whole sentences.
    """

    kind: str
    column: str | None
    message: str
