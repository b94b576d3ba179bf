"""Counter-based random numbers: a draw depends on its key and counter, never on other draws."""

import numpy as np

from belated.compiled import inline


@inline
def mix(key: int | np.uint64, counter: int) -> np.uint64:
    """Output number `counter` of the SplitMix64 generator that starts at `key`."""
    bits = np.uint64(key) + np.uint64(counter + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inline
def uniform(key: int | np.uint64, counter: int) -> float:
    """A draw from [0, 1)."""
    return float(np.int64(mix(key, counter) >> np.uint64(11))) * 2.0**-53
