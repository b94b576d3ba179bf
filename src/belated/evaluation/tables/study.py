"""Reading a table for any command that learns from it."""

from pathlib import Path

from belated.data.options import Options
from belated.data.problems import Problem
from belated.data.reader import Reader
from belated.data.targets import is_in_doubt
from belated.data.words import name_key
from belated.evaluation.tables.leaks import refuse_copies, without_counters
from belated.tabular.files import LabelledTable, Labelling, open_labelled, scan_labelled
from belated.tabular.twins import OVERSAMPLED_NOTE, as_records


def study_labelled(
    path: Path, labelling: Labelling, options: Options, has_goal: bool = False
) -> tuple[Reader, LabelledTable]:
    """The sound rows, less any counter; and the reader, which holds the notes and the problems.

    Args:
        has_goal: Whether the user has stated costs or the like, which make it matter which class is positive.
    """
    reader, table = scan_labelled(open_labelled(path, labelling, options), labelling, options)
    for name in options.keep:
        if name_key(name) not in table.schema.places:
            reader.problems.append(Problem(f"--keep names {name!r}, which is not a feature.", "Correct it.", name))
    table = without_counters(reader, table)
    refuse_copies(reader, table)
    if table.is_positive.all() or not table.is_positive.any():
        return reader, table
    records = as_records(table.features.values, table.is_positive.astype(int), table.weights_or_ones(), None)
    if records.was_oversampled:
        reader.notes.append(OVERSAMPLED_NOTE)
        table = table.select(records.rows)
    matters = has_goal or records.was_oversampled or table.weights is not None
    guessed = table.guessed_positive
    if guessed is not None and matters and is_in_doubt(guessed, table.is_positive, table.weights_or_ones()):
        fault = "Neither class is clearly the rarer in this file, so neither is plainly the one to flag."
        reader.problems.append(Problem(fault, "Name it with --positive.", table.schema.roles["target"].name))
    return reader, table
