"""The one error that belated raises on purpose, and the checks on settings that raise it."""

import math
from collections.abc import Collection
from numbers import Integral, Real


class InputError(ValueError):
    """Bad data or settings. The message names the cause and the cure."""


def require_count(name: str, value: object, low: int, high: int) -> None:
    """Refuse a setting that is not a whole number from `low` to `high`."""
    if not isinstance(value, Integral) or not low <= int(value) <= high:
        raise InputError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}.")


def require_number(name: str, value: object, low: float, high: float, *, ends: bool = True) -> None:
    """Refuse a setting outside [low, high], or outside (low, high) without `ends`."""
    number = float(value) if isinstance(value, Real) else math.nan
    if not (low <= number <= high if ends else low < number < high):
        span = f"from {low:g} to {high:g}" if ends else f"above {low:g} and below {high:g}"
        raise InputError(f"{name} must be a number {span}, not {value!r}.")


def require_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")


def cost_threshold(miss_cost: float | None, false_alarm_cost: float | None) -> float | None:
    """The chance above which a flag costs less than a pass. A cost not given is 1; with neither, there is none."""
    if miss_cost is None and false_alarm_cost is None:
        return None
    miss, false_alarm = (1.0 if cost is None else cost for cost in (miss_cost, false_alarm_cost))
    require_number("miss_cost", miss, 0, math.inf, ends=False)
    require_number("false_alarm_cost", false_alarm, 0, math.inf, ends=False)
    return false_alarm / (false_alarm + miss)


def require_room(size: float, cure: str) -> None:
    """Refuse a model that could grow past 4 GB."""
    if size > 4 << 30:
        raise InputError(
            f"With so many features, these settings could take {size / 2**30:.0f} GB; the limit is 4. {cure}"
        )


def missing_extra(name: str) -> str:
    return f'This needs belated\'s {name} extra. In a clone of belated, run: pip install ".[{name}]"'
