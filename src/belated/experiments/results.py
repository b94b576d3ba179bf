"""What the Python forms of the commands have in common."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any


class CommandResult(Mapping[str, Any]):
    """A mapping with the keys of a command's `--json`."""

    def __getitem__(self, key: str) -> Any:
        return self._document[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._document)

    def __len__(self) -> int:
        return len(self._document)

    def to_dict(self) -> dict[str, Any]:
        """The document of `--json`."""
        return dict(self)

    @cached_property
    def _document(self) -> dict[str, Any]:
        return self._make_document()

    @abstractmethod
    def _make_document(self) -> dict[str, Any]:
        """Called once, when a key is first asked for."""
