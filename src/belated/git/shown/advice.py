"""A review as lines of text or Markdown."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from belated.data.wording import counted
from belated.git.risk.advice import HARMLESS, NOT_ASSESSED, Advice
from belated.git.risk.evidence import EarlierFix
from belated.git.risk.review import UNRANKED_PERCENTILE, Review
from belated.git.risk.standing import BY_SIZE
from belated.git.shown.marks import code_span, day_of, short_id

_NOTHING = "There are no commits to score."
_COMMITS = "Its commits, riskiest first:"
_N_LINES = 5
_N_UNASSESSED = 5
_N_BLAMED = 2
# With these, Markdown stays far below the 65,536 characters of a comment on GitHub.
_N_COMMITS = 30
_LONGEST_SPAN = 120


class _Style(NamedTuple):
    """How a line is started at each depth, and how a user's text is quoted."""

    bullets: tuple[str, str]
    quote: Callable[[str], str]


_TEXT = _Style(("  ", "    "), str)
_MARKDOWN = _Style(("- ", "  - "), partial(code_span, longest=_LONGEST_SPAN))


def review_text(review: Review) -> list[str]:
    """A review as plain text: the headline or the one commit, and then any commits of a range."""
    if not review.all_advice:
        return [_NOTHING]
    main = review.all_advice[0]
    lines = [f"{short_id(main.id)}  {main.subject}", f"  {_standing(main, review)}", *_findings(main, _TEXT)]
    if review.change and review.commits:
        listed = [f"{_rank(each):14}  {short_id(each.id)}  {each.subject}" for each in review.commits[:_N_COMMITS]]
        lines += ["", _COMMITS, *_bulleted(listed, len(review.commits), "  ")]
    return [*lines, "", review.trust] if review.trust else lines


def review_markdown(review: Review) -> list[str]:
    """It fits a pull request's comment, whatever the change. Ids are left bare, so that the host links them."""
    lines = ["### Commit risk", ""]
    if not review.all_advice:
        return [*lines, _NOTHING]
    main = review.all_advice[0]
    subject = main.subject if review.change else _MARKDOWN.quote(main.subject)
    lines += [f"{subject} ({short_id(main.id)})", "", f"**{_standing(main, review)}**", ""]
    lines += _findings(main, _MARKDOWN)
    if review.change and review.commits:
        shown = review.commits[:_N_COMMITS]
        listed = [f"{_rank(each)}: {short_id(each.id)} {_MARKDOWN.quote(each.subject)}" for each in shown]
        lines += ["", _COMMITS, "", *_bulleted(listed, len(review.commits), "- ")]
    return [*lines, "", review.trust] if review.trust else lines


def _standing(advice: Advice, review: Review) -> str:
    if advice.basis == HARMLESS:
        return "Percentile 0."
    if advice.basis == NOT_ASSESSED:
        return "Not assessed."
    if advice.percentile is None:
        return "No earlier commit changes code, so it has no percentile."
    by_size = " by size" if advice.basis == BY_SIZE else ""
    peers = "among this repository's landings" if advice is review.change else "in this repository"
    standing = f"Percentile {int(advice.percentile)}{by_size} {peers}."
    if advice.chance is None:
        return standing
    share = f"About {advice.chance:.0%}" if advice.chance >= 0.01 else "Under 1%"
    return f"{standing} {share} of changes like it need a fix within a year."


def _rank(advice: Advice) -> str:
    if advice.percentile is None:
        return NOT_ASSESSED if advice.basis == NOT_ASSESSED else "unranked"
    return f"percentile {int(advice.percentile):2}"


def _findings(advice: Advice, style: _Style) -> list[str]:
    """The reasons, what to read, what was not assessed, and the evidence."""
    outer, inner = style.bullets
    lines = [outer + reason for reason in advice.reasons]
    if advice.files:
        lines.append(f"{outer}Read first: {', '.join(map(style.quote, advice.files))}")
    for line in advice.lines[:_N_LINES]:
        lines.append(f"{inner}{style.quote(f'{line.path}:{line.line}')}: {style.quote(line.text.strip())}")
    if advice.unassessed:
        lines.append(f"{outer}These files were not assessed, and need a look of their own:")
        listed = [f"{style.quote(file.path)}: {file.why}" for file in advice.unassessed[:_N_UNASSESSED]]
        lines += _bulleted(listed, len(advice.unassessed), inner)
    if advice.evidence:
        lines.append(f"{outer}Earlier fixes to these files:")
        lines += [inner + _earlier_fix(fix, style) for fix in advice.evidence]
    return lines


def _bulleted(shown: list[str], total: int, bullet: str) -> list[str]:
    """The start of a list, and how much is left of it."""
    rest = [f"and {total - len(shown):,} more"] if total > len(shown) else []
    return [bullet + line for line in shown + rest]


def _earlier_fix(fix: EarlierFix, style: _Style) -> str:
    line = f"{short_id(fix.id)} {day_of(fix.time)} {style.quote(fix.subject)}"
    culprits = ", ".join(short_id(culprit.id) for culprit in fix.blamed[:_N_BLAMED])
    return f"{line} (blames {culprits})" if culprits else line


def gate_lines(review: Review, fail_above: float | None, fail_unassessed: bool) -> list[str]:
    """What fails the gate, and what it could not judge."""
    lines = []
    above = review.above(fail_above)
    if review.change in above:
        lines.append(f"The whole change ranks above percentile {fail_above:g}.")
    if n_commits := sum(advice is not review.change for advice in above):
        lines.append(f"{n_commits} of {len(review.commits)} changes rank above percentile {fail_above:g}.")
    if fail_above is not None and any(advice.percentile is None for advice in review.all_advice):
        lines.append(f"A change with no percentile counts as {UNRANKED_PERCENTILE:g}.")
    if review.unassessed:
        cure = "" if fail_unassessed else " To fail on that, give --fail-unassessed."
        lines.append(f"{counted(len(review.unassessed), 'file')} could not be assessed.{cure}")
    return lines
