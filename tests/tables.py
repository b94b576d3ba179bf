"""Generated tables whose truth is known."""

import io

import numpy as np
import pandas as pd
from scipy.special import expit


def customers(n_rows, seed=0, base=-2.2):
    """`left` follows `spend`, `calls` and `plan`. The other columns are noise."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(n_rows, 5)).round(4), columns=["spend", "calls", "u", "v", "w"])
    frame["plan"] = random.choice(["basic", "plus", "trial"], n_rows)
    frame["shop"] = random.choice(["north", "south", "east", "west"], n_rows)
    log_odds = base + 1.3 * frame.spend - 0.9 * frame.calls + 1.6 * (frame.plan == "trial")
    return frame.assign(left=(random.random(n_rows) < expit(log_odds)).astype(int))


def visits(n_patients=80, seed=0):
    """Six visits of each patient, who looks much the same at each, and whose label is a coin flip."""
    random = np.random.default_rng(seed)
    patient = np.repeat(np.arange(n_patients), 6)
    values = random.normal(size=(n_patients, 6))[patient] + 0.2 * random.normal(size=(len(patient), 6))
    frame = pd.DataFrame(values.round(3)).add_prefix("test_")
    frame["id"] = random.permutation(10 * n_patients)[patient]
    frame["ill"] = (random.random(n_patients) < 0.3)[patient].astype(int)
    return frame.sample(frac=1, random_state=seed).reset_index(drop=True)


def split(frame, target="left"):
    return frame.drop(columns=target), frame[target]


def printed(result):
    """The CSV that a command wrote to stdout."""
    return pd.read_csv(io.StringIO(result.stdout), dtype={"id": str}, keep_default_na=False)
