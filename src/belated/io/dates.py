"""Times as people write them: Unix time in any unit, ISO dates, and dates in words or local order."""

import duckdb
import numpy as np

_CLOCK = r"(?:[t ,]+|^)(\d{1,2}:\d\d.*)$"
_YEAR_FIRST = ["%Y %m %d", "%Y %b %d", "%Y%m%d"]
_WITH_MONTH_NAME = ["%d %b", "%b %d", "%d %B", "%B %d"]
_LOCAL_ORDERS = {"dmy": "%d %m", "mdy": "%m %d"}
ORDERS = tuple(_LOCAL_ORDERS)
# From 1954 to 2064. As Unix seconds, all of these would lie in eleven hours of 1970.
_SPREADSHEET_DAYS = 20_000, 60_000
_SPREADSHEET_EPOCH = 25_569


def as_seconds(numbers: np.ndarray, notes: list[str], could_be_days: bool) -> np.ndarray:
    """Unix seconds, from Unix time in any unit, from a spreadsheet's day numbers, or from dates like 20240131."""
    known = numbers[np.isfinite(numbers)]
    if len(known) == 0:
        return numbers
    if could_be_days and known.min() > _SPREADSHEET_DAYS[0] and known.max() < _SPREADSHEET_DAYS[1]:
        notes.append("Read the times as a spreadsheet's day numbers.")
        return np.round((numbers - _SPREADSHEET_EPOCH) * 86_400, 3)
    if _are_compact_dates(known):
        months = (known // 10_000 - 1970) * 12 + known // 100 % 100 - 1
        days = months.astype(np.int64).astype("datetime64[M]").astype("datetime64[D]").astype(float) + known % 100 - 1
        seconds = numbers.copy()
        seconds[np.isfinite(numbers)] = days * 86_400
        return seconds
    # 1e11 seconds is the year 5138, and 1e11 milliseconds is 1973.
    return numbers / 1_000.0 ** np.digitize(abs(numbers), [1e11, 1e14, 1e17])


def _are_compact_dates(numbers: np.ndarray) -> bool:
    if not (numbers.min() > 1900_00_00 and numbers.max() < 2100_00_00 and (numbers % 1 == 0).all()):
        return False
    month, day = numbers // 100 % 100, numbers % 100
    return bool(((month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)).all())


def read_iso_dates(database: duckdb.DuckDBPyConnection, column: str) -> np.ndarray:
    """Unix seconds, and NaN where the cell is no ISO date. A date without a zone is in UTC."""
    iso = rf"CASE WHEN regexp_matches({column}, '^ *\d{{4}}-') THEN try_cast({column} AS TIMESTAMPTZ) END"
    return _fetch(database, f"SELECT epoch_us({iso}) / 1e6 AS seconds FROM cells")


def read_spelled_dates(database: duckdb.DuckDBPyConnection, column: str, order: str) -> np.ndarray:
    """Like `read_iso_dates`, for other spellings. `order` settles dates such as 01/02/2024."""
    days = [_LOCAL_ORDERS[order], *_WITH_MONTH_NAME]
    return _fetch(
        database,
        rf"""
        SELECT epoch_us(try_cast(day::DATE || ' ' || clock AS TIMESTAMPTZ)) / 1e6 + 43200 * CASE
            WHEN half = 'pm' AND clock NOT LIKE '12:%' THEN 1 WHEN half = 'am' AND clock LIKE '12:%' THEN -1 ELSE 0
        END AS seconds
        FROM (
            SELECT lower(trim({column})) AS cell,
                regexp_replace(cell, '{_CLOCK}|^(mon|tue|wed|thu|fri|sat|sun)[a-z]*', '', 'g') AS written,
                trim(regexp_replace(regexp_replace(written, '(\d)(st|nd|rd|th)', '\1'), '[-/., ]+', ' ', 'g')) AS words,
                CASE WHEN regexp_matches(words, '^\d{{4}}') THEN try_strptime(words, {_YEAR_FIRST})
                    WHEN regexp_matches(words, '\d{{4}}$') THEN try_strptime(words, {[f"{day} %Y" for day in days]})
                    ELSE try_strptime(words, {[f"{day} %y" for day in days]})
                END AS day,
                regexp_extract(cell, '{_CLOCK}', 1) AS time_of_day,
                regexp_extract(time_of_day, '[ap]m') AS half,
                upper(regexp_replace(
                    regexp_replace(coalesce(nullif(time_of_day, ''), '0:00'), ' ?[ap]m| (?:gmt|utc)?([-+])', '\1', 'g'),
                    '^(\d+:\d\d)($|[^:])', '\1:00\2'
                )) AS clock
            FROM cells
        )""",
    )


def _fetch(database: duckdb.DuckDBPyConnection, query: str) -> np.ndarray:
    return np.ma.filled(database.execute(query).fetchnumpy()["seconds"], np.nan)
