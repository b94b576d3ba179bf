"""How much say each member gets, by how they did on items that they had not yet learnt from.

The cautious and the additive member are blended first, and the sharp one is then blended with the two.
"""

import numpy as np

from belated.learners.hindsight.risk import sigmoid
from belated.learners.hindsight.sharp.booster import Evidence
from belated.learners.hindsight.sharp.pace import Standing

# Members err differently, so even a weaker one helps. These bound the additive member's share of the first blend.
_LEAST_ADDITIVE_SHARE = 0.3
_MOST_ADDITIVE_SHARE = 0.8
_LEAST_SHARP_SHARE = 0.4
# The sharp member's record is that of younger trees than today's, so a lead in it counts this many times.
_STRETCH = 2.0
# Below the first share of the regression's slopes it is behind, and above the second ahead.
_BEHIND = 0.15
_AHEAD = 0.6
# The first trees are poor in any stream, so it is not behind before so many items.
_ITEMS_ON_PROBATION = 16_384
# When it is behind, it is seldom refitted, and gets this share.
_SHARE_WHEN_BEHIND = 0.25
# The precisions of the priors on the level, on the sum of the two slopes, and on their difference; in events.
_PRECISIONS = np.array([30.0, 100.0, 10.0])
_NEWTON_STEPS = 2

# A stack is a logistic regression on two log-odds: its intercept, the first one's slope, and the second's.
PRIOR = np.array([0.0, 0.5, 0.5])
BLEND = np.dtype(
    [
        ("additive_stack", np.float64, len(PRIOR)),
        ("sharp_stack", np.float64, len(PRIOR)),
        # Of the whole; the cautious member has the rest.
        ("additive_share", np.float64),
        ("sharp_share", np.float64),
    ]
)


def new_blend() -> np.ndarray:
    return np.array([(PRIOR, PRIOR, 0, 0)], BLEND)


def refit(blend: np.void, evidence: Evidence, n_items: int, has_trees: bool) -> Standing:
    """Improve the stacks and set the shares. Gives the sharp member's standing."""
    entries = evidence.entries
    cautious = entries["cautious"]
    blend["additive_stack"] = fit_stack(blend["additive_stack"], cautious, entries["additive"], evidence)
    additive_share = np.clip(_second_share(blend["additive_stack"]), _LEAST_ADDITIVE_SHARE, _MOST_ADDITIVE_SHARE)
    steady = cautious + additive_share * (entries["additive"] - cautious)
    blend["sharp_stack"] = fit_stack(blend["sharp_stack"], steady, entries["sharp"], evidence)
    standing, sharp_share = _judge_sharp_member(_second_share(blend["sharp_stack"]), n_items)
    blend["sharp_share"] = sharp_share * has_trees
    blend["additive_share"] = additive_share * (1 - blend["sharp_share"])
    return standing


def yield_to_drift(blend: np.void, memory_left: float) -> None:
    """The cautious member is the quickest to follow a drift, so the others' say shrinks with its half-life."""
    for share in ("additive_share", "sharp_share"):
        blend[share] *= min(np.sqrt(memory_left), 1)


def fit_stack(coefficients: np.ndarray, first: np.ndarray, second: np.ndarray, evidence: Evidence) -> np.ndarray:
    """Improve a stack, with each item's exposure as an offset. `second` is NaN from before its member started."""
    rows = np.flatnonzero(~np.isnan(second) & (evidence.exposure > 0))
    if len(rows) == 0:
        return coefficients
    design = np.array([np.ones(len(rows)), first[rows], second[rows]])
    weights = evidence.weights[rows]
    has_event = evidence.entries["delay"][rows] < np.inf
    offsets = np.log(evidence.exposure[rows])
    typical = np.average(design[1], weights=weights)
    contrasts = np.array([[1, typical, typical], [0, 1, 1], [0, 1, -1]])
    # einsum, since BLAS would add in an order that depends on its threads.
    penalty = np.einsum("ki,k,kj->ij", contrasts, _PRECISIONS, contrasts)
    for _ in range(_NEWTON_STEPS):
        chance = sigmoid(np.einsum("i,in->n", coefficients, design) + offsets)
        gradient = np.einsum("in,n->i", design, weights * (has_event - chance)) - penalty @ (coefficients - PRIOR)
        hessian = np.einsum("in,jn->ij", design * (weights * chance * (1 - chance)), design) + penalty
        coefficients = coefficients + np.clip(np.linalg.solve(hessian, gradient), -1, 1)
    return coefficients


def _judge_sharp_member(share_of_slopes: float, n_items: int) -> tuple[Standing, float]:
    if share_of_slopes < _BEHIND and n_items >= _ITEMS_ON_PROBATION:
        return Standing.BEHIND, _SHARE_WHEN_BEHIND
    share = _LEAST_SHARP_SHARE + _STRETCH * (share_of_slopes - _second_share(PRIOR))
    standing = Standing.AHEAD if share_of_slopes > _AHEAD else Standing.LEVEL
    return standing, float(np.clip(share, _LEAST_SHARP_SHARE, 1))


def _second_share(coefficients: np.ndarray) -> float:
    _, first, second = coefficients
    return second / max(first + second, 0.1)
