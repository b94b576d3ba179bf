"""The public protocol for a stream learner that is written outside belated."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple


class Item(NamedTuple):
    """An item, as it was known when it arrived.

    Attributes:
        id: Its id; or, where the data has none, its row number from 0.
        time: When it arrived, in Unix seconds.
        features: Its values by column name. A number is a float, text is as it was written, and a gap is left out.

    >>> Item(id="A-17", time=0.0, features={"amount": 12.5, "country": "NL"}).features["country"]
    'NL'
    """

    id: Any
    time: float
    features: dict[str, Any]


class Label(NamedTuple):
    """What has become known about an item. An item can get several labels, of which the latest holds.

    Attributes:
        is_positive: Whether the item has had an event.
        time: When the label fell due, in Unix seconds.
        is_presumed: Whether the label is negative only because the wait has ended, so that it may be wrong.
        corrects: Whether the item's previous label said the opposite. That is so for an event that comes after the
            wait, and for an event that is retracted.

    >>> late_event = Label(is_positive=True, time=2e6, is_presumed=False, corrects=True)
    >>> late_event.corrects
    True
    """

    is_positive: bool
    time: float
    is_presumed: bool
    corrects: bool


class StreamLearner(ABC):
    """A learner of your own, for `replay`, `evaluate` and `belated reproduce odasc`.

    Any object with the two methods will do, whether or not it inherits from this class. Each run takes a copy of
    it. The calls come in time order: an item is scored once, after all the labels that fell due before its time.

    Attributes:
        threshold: An item is flagged if its score is above this.

    >>> import belated
    >>> class EventRate(belated.StreamLearner):
    ...     def __init__(self):
    ...         self.labels = {}
    ...
    ...     def score(self, item):
    ...         return (sum(self.labels.values()) + 1) / (len(self.labels) + 2)
    ...
    ...     def learn(self, item, label):
    ...         self.labels[item.id] = label.is_positive
    >>> result = belated.replay(EventRate(), *belated.generate(2_000, event_rate=0.2))
    >>> round(float(result.score[-1]), 1)
    0.2
    """

    threshold: float = 0.5

    @abstractmethod
    def score(self, item: Item) -> float:
        """Score an item that has just arrived.

        Returns:
            A number from 0 to 1. A higher one means that an event is likelier.
        """

    @abstractmethod
    def learn(self, item: Item, label: Label) -> float | None:
        """Learn a label of an item that was scored earlier.

        Returns:
            Nothing; or the label's confidence, which is the chance from 0 to 1 that it is right. For a presumed
            label, one minus that chance becomes the replay's `doubt`.
        """
