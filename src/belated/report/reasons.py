"""What raised and lowered each row's score, in words."""

from collections.abc import Callable, Mapping

import numpy as np

_MOST_REASONS = 3
# A reason that rounds to 0.00 is not given.
_LEAST_EFFECT = 0.005

# From a row, a column's name and the sign of its effect to a few words on it, if there are any.
Remark = Callable[[int, str, float], str | None]


def reason_columns(reasons: Mapping[str, np.ndarray], remark: Remark) -> dict[str, list[str]]:
    """For each row, the columns that most raised and lowered its log-odds, and by how much."""
    names = list(reasons)
    effects = np.column_stack(list(reasons.values()))

    def reason(row: int, place: int, effect: float) -> str:
        words = remark(row, names[place], effect / abs(effect))
        return f"{names[place]} {effect:+.2f}" + (f" ({words})" if words else "")

    columns = {}
    for heading, sign in (("raised", 1), ("lowered", -1)):
        places = np.argsort(-sign * effects, axis=1, kind="stable")[:, :_MOST_REASONS]
        rows = zip(places.tolist(), np.take_along_axis(effects, places, axis=1).tolist(), strict=True)
        columns[heading] = [
            "; ".join(reason(row, *pair) for pair in zip(*largest, strict=True) if sign * pair[1] >= _LEAST_EFFECT)
            for row, largest in enumerate(rows)
        ]
    return columns
