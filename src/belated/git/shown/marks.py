"""How commits, dates and users' text are written, in plain text and in Markdown."""

import re
from datetime import UTC, datetime

from belated.report.terminal import printable

_ID_DIGITS = 10


def short_id(name: str) -> str:
    """A commit's id, or both ids of a range, cut short."""
    return "..".join(part[:_ID_DIGITS] for part in name.split(".."))


def day_of(time: float) -> str:
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d}"


def code_span(text: str, longest: int) -> str:
    """A Markdown code span, in which Markdown, HTML and mentions are all plain text. A longer text loses its middle."""
    text = printable(text) or " "
    if len(text) > longest:
        text = f"{text[: longest // 2]}…{text[-longest // 2 :]}"
    longest_run = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * (longest_run + 1)
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"
