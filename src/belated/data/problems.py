"""What is wrong with some data. Readers collect problems, so that all can be shown, or their rows set aside."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from belated.data.wording import counted
from belated.errors import InputError


class NestedCellError(InputError, TypeError):
    """A cell holds a list or the like. scikit-learn expects a TypeError for that."""


@dataclass(frozen=True)
class Problem:
    """One fault, and the rows that have it.

    Attributes:
        fault: A sentence that names the first such row.
        cure: Sentences that say what to do.
        rows: Their numbers in the source. With none, the fault is the column's or the file's, and can't be set aside.
        cause: The fault of any one of the rows, in a few words.
        texts: The rows as they were written, if they could not be cut into cells.
    """

    fault: str
    cure: str
    column: str | None = None
    rows: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    cause: str = ""
    texts: Sequence[str] = ()
    error: type[InputError] = InputError

    def describe(self, can_reject: bool) -> str:
        """The fault, its extent and its cures."""
        others = len(self.rows) - 1
        sentences = [self.fault]
        if others > 0:
            sentences.append(f"{counted(others, 'more row is', 'more rows are')} like it.")
        sentences.append(self.cure)
        if can_reject and len(self.rows):
            sentences.append("--rejects OUT.csv sets such rows aside.")
        return " ".join(filter(None, sentences))
