"""The sentence that says whether a model beat its trivial rival."""

from collections.abc import Mapping

Figures = Mapping[str, float | None]


def verdict(
    name: str,
    own: Figures,
    rival_name: str,
    rival: Figures,
    headings: Mapping[str, str],
    margins: Mapping[str, float] | None = None,
) -> list[str]:
    """One sentence on the metrics in `headings`, or none if they are all undefined."""
    outcomes: dict[str, list[str]] = {}
    doubtful: list[str] = []
    for key, heading in headings.items():
        ours, theirs = own[key], rival[key]
        if ours is not None and theirs is not None:
            lead = round(ours - theirs, 3) + 0.0
            outcome = "beats" if lead > 0 else "loses to" if lead < 0 else "ties with"
            margin = f" ±{margins[key]:.3f}" if margins else ""
            outcomes.setdefault(outcome, []).append(f"{heading} ({lead:+.3f}{margin})")
            doubtful += [heading] * bool(margins and lead and abs(lead) < margins[key])
    clauses = [f"{outcome} {rival_name} in {' and '.join(where)}" for outcome, where in outcomes.items()]
    caveat = f" Chance could explain the gap in {' and '.join(doubtful)}." if doubtful else ""
    return [f"{name} {', and '.join(clauses)}.{caveat}"] if clauses else []
