"""Lists that live in temporary files, for the texts of a history that is larger than the memory."""

import os
import pickle
import tempfile
import weakref
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any


class Shelf:
    """A list of objects, each of which is loaded anew when it is asked for. Its file has no name."""

    def __init__(self, objects: Iterable[Any] = ()) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._starts: list[int] = []
        for each in objects:
            self.add(each)

    def add(self, stored: Any) -> int:
        """Append an object, and give its place."""
        self._starts.append(self._file.seek(0, os.SEEK_END))
        pickle.dump(stored, self._file, pickle.HIGHEST_PROTOCOL)
        return len(self._starts) - 1

    def __getitem__(self, place: int) -> Any:
        self._file.seek(self._starts[place])
        return pickle.load(self._file)

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self._starts)))


class LongList(Sequence[Any]):
    """A list that holds one piece in memory at a time, and so is quick only when it is read in order."""

    def __init__(self, pieces: Iterable[list[Any]] = ()) -> None:
        self.pieces = Shelf()
        self._starts = [0]
        self._held: list[Any] = []
        self._held_places = range(0)
        for piece in pieces:
            self.extend(piece)

    def extend(self, piece: list[Any]) -> None:
        self.pieces.add(piece)
        self._starts.append(self._starts[-1] + len(piece))

    def __len__(self) -> int:
        return self._starts[-1]

    def __iter__(self) -> Iterator[Any]:
        return chain.from_iterable(self.pieces)

    def __getitem__(self, place: Any) -> Any:
        place = int(place)
        if place not in self._held_places:
            number = bisect_right(self._starts, place) - 1
            self._held = self.pieces[number]
            self._held_places = range(self._starts[number], self._starts[number + 1])
        return self._held[place - self._held_places.start]
