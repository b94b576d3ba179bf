"""Counts, lists and quotations in messages. This imports no numeric library, so that any command can use it."""

from collections.abc import Sequence
from typing import SupportsIndex

# A message quotes at most this many characters of a user's text.
_LONGEST_QUOTATION = 80


def counted(count: SupportsIndex, singular: str, plural: str = "") -> str:
    """The count with its noun, whose plural is by default the singular with an s.

    >>> counted(1, "row"), counted(1_200, "row")
    ('1 row', '1,200 rows')
    """
    noun = singular if count == 1 else plural or f"{singular}s"
    return f"{count:,} {noun}"


def first_few(names: Sequence[str], most: int) -> str:
    """A list of at most so many names, which shows whether there are more.

    >>> first_few(["a", "b", "c"], 2)
    'a, b, …'
    """
    listed = ", ".join(names[:most])
    return f"{listed}, …" if len(names) > most else listed


def shortened(text: str) -> str:
    """As much of a user's text as a message quotes."""
    return text[:_LONGEST_QUOTATION]
