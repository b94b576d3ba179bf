"""DuckDB, which parses large CSV, Parquet and JSON files."""

import tempfile
import weakref
from collections.abc import Callable, Iterable
from pathlib import Path

import duckdb
import numpy as np

from belated.data.raw import Cells, RawColumn
from belated.data.words import GAPS


class Database:
    """A private database with a scratch folder. Both last while any column may still load its cells."""

    def __init__(self) -> None:
        self._connection = duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": ""})
        self._connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
        # This step of planning takes quadratic time: over a minute for 1,500 columns with gaps.
        self._connection.execute("SET disabled_optimizers = 'common_subexpressions'")
        self._folder = tempfile.TemporaryDirectory()
        weakref.finalize(self, self._folder.cleanup)
        self._has_texts = False

    def copy(self, data: bytes) -> Path:
        """A file with these bytes. DuckDB would take a user's path for a pattern or an address."""
        path = Path(self._folder.name, "copy")
        path.write_bytes(data)
        return path

    def rows(self, query: str) -> list[tuple]:
        return self._run(query).fetchall()

    def arrays(self, expressions: Iterable[str], source: str) -> list[np.ndarray]:
        """Each expression over all the rows of `source`, masked where it is NULL."""
        selected = ", ".join(f"{expression} AS v{place}" for place, expression in enumerate(expressions))
        return list(self._run(f"SELECT {selected} FROM {source}").fetchnumpy().values()) if selected else []

    def keep_texts(self, source: str) -> str:
        """Parse `source` once for all later queries, and give the name to query."""
        if not self._has_texts:
            self._run(f"CREATE TABLE texts AS FROM {source}")
            self._has_texts = True
        return "texts"

    def lazy_column(self, name: str, column: str, source: str, convert: Callable[[Cells], Cells]) -> RawColumn:
        """A raw column that loads its cells from a source of texts when they are first needed."""

        def load() -> Cells:
            [texts] = self.arrays([f"coalesce({column}, '')"], self.keep_texts(source))
            return convert(Cells.of_texts(texts.tolist()))

        return RawColumn(name, load)

    def _run(self, query: str) -> duckdb.DuckDBPyConnection:
        try:
            return self._connection.execute(query)
        except duckdb.OutOfMemoryException:
            raise MemoryError from None


def literal(text: object) -> str:
    """Binding a parameter instead would make DuckDB import pandas, which takes longer than most files do."""
    return "'{}'".format(str(text).replace("'", "''"))


def number_or_gap(column: str, mark: str = ".") -> str:
    """SQL for a text's plain number, NaN for a gap, and NULL for anything else. DuckDB alone takes 1_825 for 1825."""
    digits = column if mark == "." else f"replace(replace({column}, '.', '_'), ',', '.')"
    gaps = ", ".join(map(literal, sorted(GAPS)))
    return (
        f"coalesce(CASE WHEN NOT contains({digits}, '_') THEN try_cast({digits} AS DOUBLE) END, "
        f"CASE WHEN {column} IS NULL OR lower(trim({column})) IN ({gaps}) THEN 'NaN'::DOUBLE END)"
    )


def if_whole(numbers: np.ndarray) -> np.ndarray | None:
    """The result of `number_or_gap`, if every cell was one or the other."""
    return None if np.ma.is_masked(numbers) else np.ma.getdata(numbers)
