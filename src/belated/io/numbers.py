"""Numbers as people write them, with decimal commas, grouped digits or a unit, as SQL over a column."""

import duckdb

from belated.errors import InputError


def _pattern(decimal: str, group: str) -> str:
    whole = rf"([1-9]\d{{0,2}}([{group} ’']\d{{3}})+|\d*)"
    return rf"[-+]?{whole}([{decimal}]\d*)?([eE][-+]?\d+)?".replace("'", "''")


_WRITTEN_WITH = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def _bare(column: str) -> str:
    """The cell without its currency or percent sign, with plain spaces, and with (5) and 5- as -5."""
    plain = f"trim(translate({column}, '−\u00a0\u202f$€£¥%', '-  '))"
    return rf"regexp_replace({plain}, '^\((.+)\)$|^(.+)-$', '-\1\2')"


def number_sql(column: str, decimal: str) -> str:
    """The cell's number, or NULL."""
    group = "," if decimal == "." else "."
    digits = f"translate({_bare(column)}, '{decimal}{group} ’''', '.')"
    fits = f"regexp_full_match({_bare(column)}, '{_WRITTEN_WITH[decimal]}')"
    return f"CASE WHEN {fits} THEN try_cast({digits} AS DOUBLE) END"


def find_decimal_mark(database: duckdb.DuckDBPyConnection, columns: dict[str, str], point_is_doubtful: bool) -> str:
    """The mark that the file's numbers prove. `columns` maps the file's names to the table's."""
    proofs = dict.fromkeys(_WRITTEN_WITH, 0)
    doubtful = None
    for name, column in columns.items():
        [(points, commas, either, filled, example)] = database.execute(f"""
            SELECT count_if(point AND NOT comma), count_if(comma AND NOT point), count_if(point OR comma), count(*),
                min(cell) FILTER (point AND comma AND regexp_matches(cell, '[,{"." * point_is_doubtful}]'))
            FROM (
                SELECT {_bare(column)} AS cell, regexp_full_match(cell, '{_WRITTEN_WITH["."]}') AS point,
                    regexp_full_match(cell, '{_WRITTEN_WITH[","]}') AS comma
                FROM cells WHERE regexp_matches({column}, '[0-9]')
            )""").fetchall()
        if filled and 2 * either > filled:  # a column of text with the odd number proves nothing
            proofs["."] += points
            proofs[","] += commas
            doubtful = doubtful or (example and (name, example))
    if doubtful and not any(proofs.values()):
        raise InputError(
            "In column {!r}, {!r} could have decimals or thousands. ".format(*doubtful)
            + "Name the decimal mark with --decimal point or --decimal comma."
        )
    return max(proofs, key=proofs.__getitem__)
