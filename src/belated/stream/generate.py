"""Made-up streams with a chosen event rate, delay and drift."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from belated.data.durations import Duration, as_duration
from belated.errors import require_choice, require_count, require_number

# The bound on items × features: 4 GB of floats.
MAX_CELLS = 500_000_000
# The start of 2020, in seconds since 1970.
_START = 1_577_836_800.0
# The log-odds of an event rise by this much for each standard deviation of the signal.
_SIGNAL_STRENGTH = 1.6
# How many features drive the events before a drift. As many others do after it.
_N_CAUSES = 4
# One feature in this many is skewed, as amounts and counts are.
_SKEWED_EVERY = 3
# The standard deviation of a skewed feature's logarithm.
_SKEW = 0.5


def _linear_signal(causes: np.ndarray) -> np.ndarray:
    return causes.sum(axis=1) / np.sqrt(_N_CAUSES)


def _nonlinear_signal(causes: np.ndarray) -> np.ndarray:
    """A product and a square, neither of which is correlated with any one cause."""
    first, second, third, _ = causes.T
    product = first * second
    standardised_square = (third**2 - 1) / np.sqrt(2)
    return (product + standardised_square) / np.sqrt(2)


# Each draws `n` delays, with a median of 1.
DELAYS: dict[str, Callable[[np.random.Generator, int], np.ndarray]] = {
    "lognormal": lambda random, n: random.lognormal(mean=0.0, sigma=1.2, size=n),
    "exponential": lambda random, n: random.exponential(scale=1 / np.log(2), size=n),
    "pareto": lambda random, n: random.pareto(a=1.0, size=n),
    "fixed": lambda random, n: np.ones(n),
}
# How far the concept has drifted towards an unrelated one, from 0 to 1, at each share of the stream.
DRIFTS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "none": np.zeros_like,
    "gradual": lambda share: share,
    "abrupt": np.round,
}
# Each has a variance of 1, given independent standard normal causes.
SIGNALS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "linear": _linear_signal,
    "nonlinear": _nonlinear_signal,
}


class Generated(NamedTuple):
    """A made-up stream. Its fields are the arguments of `replay`, in their order."""

    X: np.ndarray  # items × features
    time: np.ndarray  # in seconds since 1970
    event_time: np.ndarray  # NaN for an item with no event


def generate(
    n_items: int = 20_000,
    *,
    n_features: int = 12,
    event_rate: float = 0.1,
    delay: str = "lognormal",
    median_delay: Duration = "10d",
    drift: str = "none",
    signal: str = "linear",
    gap: Duration = "1h",
    seed: int = 0,
) -> Generated:
    """Make up a stream, in time order. Four features cause the events, and four others take over as it drifts.

    Args:
        n_items: The length of the stream.
        n_features: At least 8. Every third is skewed, as amounts and counts are.
        event_rate: The expected share of items that have an event.
        delay: How the time from an item to its event is spread: "lognormal", "exponential", "pareto" or "fixed".
        median_delay: The median of that time.
        drift: "none", "gradual", or "abrupt", which comes halfway.
        signal: "linear", or "nonlinear": a product and a square, which no linear model sees.
        gap: The mean time between items.
        seed: The same seed gives the same stream.

    Returns:
        The features, time and event time of each item.

    >>> stream = generate(10_000, event_rate=0.05, drift="abrupt")
    >>> stream.X.shape, round(float(np.isfinite(stream.event_time).mean()), 2)
    ((10000, 12), 0.05)
    """
    require_count("n_features", n_features, 2 * _N_CAUSES, MAX_CELLS)
    require_count("n_items", n_items, 1, MAX_CELLS // n_features)
    require_number("event_rate", event_rate, 0, 1)
    require_count("seed", seed, 0, 2**63 - 1)
    require_choice("delay", delay, DELAYS)
    require_choice("drift", drift, DRIFTS)
    require_choice("signal", signal, SIGNALS)

    # The order of the draws is part of what a seed means.
    random = np.random.default_rng(seed)
    X = random.standard_normal((n_items, n_features))
    risk = _drifting_signal(X, signal, drift)
    has_event = _draw_events(random, risk, event_rate)
    X[:, ::_SKEWED_EVERY] = np.exp(_SKEW * X[:, ::_SKEWED_EVERY])

    gaps = random.exponential(as_duration(gap, "gap"), n_items)
    time = _START + np.cumsum(gaps)
    delays = DELAYS[delay](random, n_items) * as_duration(median_delay, "median_delay")
    event_time = np.where(has_event, time + delays, np.nan)
    return Generated(X, time, event_time)


def _drifting_signal(X: np.ndarray, signal: str, drift: str) -> np.ndarray:
    """Each item's signal, as it passes from the first causes to the next. A rotation keeps its variance at 1."""
    old_signal = SIGNALS[signal](X[:, :_N_CAUSES])
    new_signal = SIGNALS[signal](X[:, _N_CAUSES : 2 * _N_CAUSES])
    share_of_stream = np.arange(len(X)) / len(X)
    angle = DRIFTS[drift](share_of_stream) * np.pi / 2
    return np.cos(angle) * old_signal + np.sin(angle) * new_signal


def _draw_events(random: np.random.Generator, risk: np.ndarray, event_rate: float) -> np.ndarray:
    """Which items have an event: a binomial number of them, with the highest risk once noise is added."""
    n_items = len(risk)
    # Logistic noise makes the chance of an event a logistic function of the risk.
    liability = _SIGNAL_STRENGTH * risk + random.logistic(size=n_items)
    n_events = random.binomial(n_items, event_rate)
    rank = liability.argsort().argsort()
    return rank >= n_items - n_events
