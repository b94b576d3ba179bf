"""The one error that belated raises on purpose, and the checks on settings that raise it."""

import math
from collections.abc import Collection
from numbers import Integral, Real

_GIGABYTE = 2**30
# Settings that could make a model larger are taken for a mistake.
_MAX_MODEL_GIGABYTES = 4


class InputError(ValueError):
    """The error that belated raises for bad data or settings. Its message names the cause and the cure.

    It is a `ValueError`. A command prints the message and exits with 2.

    >>> import belated
    >>> try:
    ...     belated.generate(drift="sudden")
    ... except belated.InputError as error:
    ...     print(error)
    drift must be one of none, gradual, abrupt, not 'sudden'.
    """


def require_count(name: str, value: object, low: int, high: int) -> None:
    """Refuse a setting that is not a whole number from `low` to `high`."""
    if not isinstance(value, Integral) or not low <= int(value) <= high:
        raise InputError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}.")


def require_number(name: str, value: object, low: float, high: float, *, ends: bool = True) -> None:
    """Refuse a setting outside [low, high], or outside (low, high) without `ends`."""
    number = float(value) if isinstance(value, Real) else math.nan
    is_within = low <= number <= high if ends else low < number < high
    if not is_within:
        span = f"from {low:g} to {high:g}" if ends else f"above {low:g} and below {high:g}"
        raise InputError(f"{name} must be a number {span}, not {value!r}.")


def require_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Refuse a setting that is none of the choices."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")


def cost_threshold(miss_cost: float | None, false_alarm_cost: float | None) -> float | None:
    """The chance above which a flag costs less than a pass. A cost not given is 1; with neither, there is none."""
    if miss_cost is None and false_alarm_cost is None:
        return None
    miss = 1.0 if miss_cost is None else miss_cost
    false_alarm = 1.0 if false_alarm_cost is None else false_alarm_cost
    require_number("miss_cost", miss, 0, math.inf, ends=False)
    require_number("false_alarm_cost", false_alarm, 0, math.inf, ends=False)
    return false_alarm / (false_alarm + miss)


def require_room(size: float, cure: str) -> None:
    """Refuse a model that could grow to too large a `size`, in bytes."""
    gigabytes = size / _GIGABYTE
    if gigabytes > _MAX_MODEL_GIGABYTES:
        raise InputError(
            f"With so many features, these settings could take {gigabytes:.0f} GB; "
            f"the limit is {_MAX_MODEL_GIGABYTES}. {cure}"
        )


def missing_extra(name: str) -> str:
    """The message for a feature whose optional packages are not installed."""
    return f'This needs belated\'s {name} extra. In a clone of belated, run: pip install ".[{name}]"'
