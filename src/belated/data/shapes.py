"""Texts grouped by shape, so that a grammar runs once for each shape, and NumPy reads the digits of all its texts.

A text's shape is the text with every digit made a 9: a million dates have a few shapes, such as 99/99/9999.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from belated.data.raw import Cells
from belated.data.shelves import LongList, Shelf

_NINES = bytes.maketrans(b"012345678", b"9" * 9)
_BETWEEN = "\0"

# Where something stands in a shape: its start, and its end.
Span = tuple[int, int]


class Group(NamedTuple):
    """The texts of one shape.

    Attributes:
        places: Where they are among all the texts.
        starts: Where each starts in `characters`, which has a byte for each character of all the texts.
    """

    shape: str
    places: np.ndarray
    starts: np.ndarray
    characters: np.ndarray

    def at(self, positions: Iterable[int]) -> np.ndarray:
        """The characters at these positions: a row for each text."""
        return self.characters[self.starts[:, None] + np.fromiter(positions, np.intp)]

    def integers(self, span: Span) -> np.ndarray:
        """The whole number that each text has in a run of digits."""
        total = np.zeros(len(self.starts), np.int64)
        for position in range(*span):
            total *= 10
            total += self.characters[position:][self.starts] - ord("0")
        return total


class Shapes:
    """Some texts, and their distinct shapes. Texts that are on disk are taken a piece at a time."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.count = len(texts)
        self._pieces = Shelf(map(_Piece, texts.pieces)) if isinstance(texts, LongList) else [_Piece(texts)]
        self.shapes = list(dict.fromkeys(shape for piece in self._pieces for shape in piece.shapes))

    def groups(self, wanted: Collection[str]) -> Iterator[Group]:
        """The texts of these shapes. A shape has a group in each piece that holds it."""
        first = 0
        for piece in self._pieces if wanted else ():
            yield from piece.groups(wanted, first)
            first += len(piece.shape_of)


class _Piece:
    """Texts that are in memory together."""

    def __init__(self, texts: Sequence[str]) -> None:
        joined = _BETWEEN.join(texts)
        if joined.count(_BETWEEN) >= len(texts) > 0:
            joined = _BETWEEN.join(text.replace(_BETWEEN, " ") for text in texts)
        encoded = joined.encode(errors="replace")
        shapes = _distinct(encoded.translate(_NINES), len(texts))
        self.shapes: list[str] = [shape.decode() for shape in shapes.values]
        self.shape_of = shapes.places
        self._characters = np.frombuffer(encoded if joined.isascii() else joined.encode("ascii", "replace"), np.uint8)
        lengths = np.fromiter(map(len, self.shapes), np.intp, len(self.shapes))[self.shape_of] + len(_BETWEEN)
        self._starts = np.cumsum(lengths) - lengths

    def groups(self, wanted: Collection[str], first: int) -> Iterator[Group]:
        """This piece's texts of these shapes. `first` is the place of its first text among all."""
        order = np.argsort(self.shape_of.astype(np.min_scalar_type(len(self.shapes))), kind="stable")
        bounds = np.r_[0, np.cumsum(np.bincount(self.shape_of))]
        for number, shape in enumerate(self.shapes):
            if shape in wanted:
                places = order[bounds[number] : bounds[number + 1]]
                yield Group(shape, first + places, self._starts[places], self._characters)


def _distinct(joined: bytes, count: int) -> Cells:
    between = _BETWEEN.encode()
    first = joined[: joined.find(between) + 1]
    # Where all are alike, as ISO times are, each shape equals the next.
    if count > 1 and len(joined) + 1 == count * len(first) and joined.startswith(memoryview(joined)[len(first) :]):
        return Cells([first[:-1]], np.zeros(count, np.intp))
    return Cells.of(joined.split(between) if count else [])
