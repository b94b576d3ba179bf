"""Made-up streams with a chosen event rate, delay and drift."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from belated.data.times import Duration, as_duration
from belated.errors import require_choice, require_count, require_number

MAX_CELLS = 500_000_000
_START = 1_577_836_800.0  # 2020
_SIGNAL_STRENGTH = 1.6
_CAUSES = 4

# Each has a median of 1.
DELAYS: dict[str, Callable[[np.random.Generator, int], np.ndarray]] = {
    "lognormal": lambda random, n: random.lognormal(0.0, 1.2, n),
    "exponential": lambda random, n: random.exponential(1 / np.log(2), n),
    "pareto": lambda random, n: random.pareto(1.0, n),
    "fixed": lambda random, n: np.ones(n),
}
# How far the rule has turned towards an unrelated one, at each share of the stream.
DRIFTS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "none": np.zeros_like,
    "gradual": lambda share: share,
    "abrupt": np.round,
}
# Each has a variance of 1, given independent standard normal causes.
SIGNALS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "linear": lambda causes: causes.sum(axis=1) / 2,
    "nonlinear": lambda causes: (causes[:, 0] * causes[:, 1] + (causes[:, 2] ** 2 - 1) / np.sqrt(2)) / np.sqrt(2),
}


class Generated(NamedTuple):
    """The arguments of `replay`, in its order."""

    X: np.ndarray
    time: np.ndarray
    event_time: np.ndarray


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
    """A stream in time order. Four features cause the events, and four others take over as it drifts.

    Args:
        n_features: At least 8. Every third is skewed, as amounts and counts are.
        event_rate: The expected share of items that have an event.
        delay: "lognormal", "exponential", "pareto" or "fixed".
        drift: "none", "gradual", or "abrupt", which comes halfway.
        signal: "linear", or "nonlinear": a product and a square, which no linear model sees.
        gap: The mean time between items.

    >>> stream = generate(10_000, event_rate=0.05, drift="abrupt")
    >>> stream.X.shape, round(float(np.isfinite(stream.event_time).mean()), 2)
    ((10000, 12), 0.05)
    """
    require_count("n_features", n_features, 2 * _CAUSES, MAX_CELLS)
    require_count("n_items", n_items, 1, MAX_CELLS // n_features)
    require_number("event_rate", event_rate, 0, 1)
    require_count("seed", seed, 0, 2**63 - 1)
    for name, choice, choices in (
        ("delay", delay, DELAYS),
        ("drift", drift, DRIFTS),
        ("signal", signal, SIGNALS),
    ):
        require_choice(name, choice, choices)
    random = np.random.default_rng(seed)
    X = random.standard_normal((n_items, n_features))
    turn = DRIFTS[drift](np.arange(n_items) / n_items) * np.pi / 2
    risk = np.cos(turn) * SIGNALS[signal](X[:, :_CAUSES]) + np.sin(turn) * SIGNALS[signal](X[:, _CAUSES : 2 * _CAUSES])
    # Logistic noise makes the chance of an event a logistic function of the risk.
    liability = _SIGNAL_STRENGTH * risk + random.logistic(size=n_items)
    has_event = liability.argsort().argsort() >= n_items - random.binomial(n_items, event_rate)
    X[:, ::3] = np.exp(X[:, ::3] / 2)
    time = _START + np.cumsum(random.exponential(as_duration(gap, "gap"), n_items))
    delays = DELAYS[delay](random, n_items) * as_duration(median_delay, "median_delay")
    return Generated(X, time, np.where(has_event, time + delays, np.nan))
