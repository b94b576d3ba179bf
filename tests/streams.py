"""Small awkward streams for the property tests."""

import numpy as np
import pandas as pd

import belated

DAY = 86_400.0
MODELS = [
    belated.OB(n_trees=3),
    belated.OOB(n_trees=3),
    belated.ODaSC(n_trees=5, seed=7),
    belated.Hindsight(max_examples=512),
]


def untidy(seed, n=1_500):
    """Whole days, so that items, deadlines and events all tie; gaps in the features; and a text column."""
    random = np.random.default_rng(seed)
    X, time, event_time = belated.generate(n, n_features=8, event_rate=0.25, gap="3h", seed=seed)
    X[random.random(X.shape) < 0.05] = np.nan
    frame = pd.DataFrame(X, columns=list("abcdefgh"))
    frame["shop"] = np.where(np.isnan(event_time), random.integers(0, 9, n), random.integers(5, 12, n))
    frame["shop"] = frame["shop"].map("shop {}".format).where(random.random(n) < 0.9)
    return frame, time // DAY * DAY, event_time // DAY * DAY
