"""The rows that were set aside, as a file in which they can be corrected."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from belated.data.reader import Reader
from belated.data.words import as_text
from belated.io.output import save_csv

_OWN_COLUMNS = ("file", "row", "cause")


def save_rejects(path: Path, readers: Mapping[str, Reader]) -> int:
    """Write each bad row of some files, by their names, with its cause and its cells; and count the rows."""
    records = [record for name, reader in readers.items() for record in _records(name, reader)]
    names = dict.fromkeys([*_OWN_COLUMNS, *(name for record in records for name in record)])
    save_csv(path, {name: [record.get(name) for record in records] for name in names})
    return len(records)


def _records(file: str, reader: Reader) -> list[dict[str, object]]:
    table = reader.table
    causes: dict[int, list[str]] = {}
    texts: dict[int, str] = {}
    for problem in reader.problems:
        for row in problem.rows.tolist():
            causes.setdefault(row, []).append(problem.cause)
        texts.update(zip(problem.rows.tolist(), problem.texts, strict=False))
    records = []
    for row in sorted(causes):
        own_file = table.origins.file_of(row) if table.origins else file
        record: dict[str, object] = {"file": own_file, "row": row, "cause": "; ".join(causes[row])}
        if row in texts:
            record["whole_line"] = texts[row]
        else:
            place = int(np.searchsorted(table.rows, row))
            for column in table.columns:
                name = f"{column.name}.1" if column.name in _OWN_COLUMNS else column.name
                record[name] = as_text(column.cell(place))
        records.append(record)
    return records
