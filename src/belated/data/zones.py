"""Time zones by abbreviation and by name."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np

from belated.data.durations import HOUR, MINUTE

# Hours ahead of UTC, for the abbreviations that the IANA database gives to one offset alone.
OFFSETS = {
    "z": 0,
    "ut": 0,
    "utc": 0,
    "gmt": 0,
    "wet": 0,
    "west": 1,
    "bst": 1,
    "cet": 1,
    "cest": 2,
    "mez": 1,
    "mesz": 2,
    "eet": 2,
    "eest": 3,
    "msk": 3,
    "wat": 1,
    "cat": 2,
    "sast": 2,
    "eat": 3,
    "pkt": 5,
    "wib": 7,
    "hkt": 8,
    "sgt": 8,
    "awst": 8,
    "jst": 9,
    "kst": 9,
    "acst": 9.5,
    "acdt": 10.5,
    "aest": 10,
    "aedt": 11,
    "nzst": 12,
    "nzdt": 13,
    "nst": -3.5,
    "ndt": -2.5,
    "adt": -3,
    "est": -5,
    "edt": -4,
    "cdt": -5,
    "mst": -7,
    "mdt": -6,
    "pst": -8,
    "pdt": -7,
    "akst": -9,
    "akdt": -8,
    "hst": -10,
}
AMBIGUOUS = {
    "cst": "North America, China or Cuba",
    "ist": "India, Ireland or Israel",
    "ast": "the Atlantic or Arabia",
}
# A column that also has the summer time of North America leaves no doubt about its winter time.
WINTER_OFFSETS = {"cdt": {"cst": -6}, "adt": {"ast": -4}}

# Every change of a zone's clocks falls on a quarter of an hour.
_QUARTER = 15 * MINUTE
_EPOCH = datetime(1970, 1, 1)


def is_zone_name(name: str) -> bool:
    """Whether it is one such as Europe/Paris."""
    try:
        ZoneInfo(name)
    except ZoneInfoNotFoundError, ValueError, OSError:
        return False
    return True


def offsets_in(name: str, wall_clock: np.ndarray) -> np.ndarray:
    """The seconds by which a named zone is ahead of UTC, at each of its own times."""
    zone = ZoneInfo(name)
    quarters, places = np.unique(np.nan_to_num(wall_clock) // _QUARTER, return_inverse=True)
    offsets = [zone.utcoffset(_EPOCH + timedelta(seconds=quarter * _QUARTER)) for quarter in quarters.tolist()]
    return np.array([(offset or timedelta()) / timedelta(hours=1) for offset in offsets])[places] * HOUR
