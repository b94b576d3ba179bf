"""The kinds of outcome that a stream has, and how each is taken."""

from dataclasses import dataclass, replace

from belated.data.options import Options
from belated.data.words import word_key
from belated.errors import InputError

# Each kind of event has a learner of its own.
MOST_POSITIVE_KINDS = 12


@dataclass(frozen=True)
class OutcomeKinds:
    """The kinds of outcome, by their names as first written. Letter case and spacing do not tell two apart.

    Attributes:
        positive: The kinds of event. None are named where events have no kinds.
        closed: Those that end an item without an event.
        open: Those that mean "not yet".
    """

    positive: tuple[str, ...] = ()
    closed: tuple[str, ...] = ()
    open: tuple[str, ...] = ()

    def naming(self, options: Options, has_started: bool) -> OutcomeKinds:
        """These kinds, with those that the user names. Once a run has started, its kinds of event are fixed."""
        if not (options.positive or options.closed or options.open):
            return self
        positive = _distinct(options.positive)
        if len(positive) > MOST_POSITIVE_KINDS:
            raise InputError(f"There can be at most {MOST_POSITIVE_KINDS} kinds of event. Merge some.")
        is_first = not self.positive and (len(positive) < 2 or not has_started)
        if positive and not is_first and _keys(positive) != _keys(self.positive):
            raise InputError(
                f"This state's kinds of event are fixed: {', '.join(self.positive) or 'it has one, with no name'}. "
                f"Leave out {options.spell('positive')}, or start a new state."
            )
        kinds = OutcomeKinds(
            self.positive or positive,
            _distinct((*_without(self.closed, options.open), *options.closed)),
            _distinct((*_without(self.open, options.closed), *options.open)),
        )
        names = (*kinds.positive, *kinds.closed, *kinds.open)
        if len(_keys(names)) < len(names):
            twice = next(name for place, name in enumerate(names) if word_key(name) in _keys(names[:place]))
            raise InputError(f"The outcome {twice!r} is named in two ways. It is an event, closes an item, or is open.")
        return kinds

    def including(self, closed: list[str], open: list[str]) -> OutcomeKinds:
        return replace(self, closed=(*self.closed, *closed), open=(*self.open, *open))


def _keys(names: tuple[str, ...]) -> set[str]:
    return set(map(word_key, names))


def _distinct(names: tuple[str, ...]) -> tuple[str, ...]:
    firsts: dict[str, str] = {}
    for name in names:
        firsts.setdefault(word_key(name), name)
    return tuple(firsts.values())


def _without(names: tuple[str, ...], others: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name for name in names if word_key(name) not in _keys(others))
