"""Words as people and programs spell them: names, gaps, yes and no, categories and ids."""

import re
import unicodedata
import zlib
from decimal import Decimal
from functools import lru_cache
from string import ascii_lowercase

import numpy as np

# These are gaps wherever they stand, even as a class or an id. "nat" and "<na>" are NumPy's and pandas's.
SURE_GAPS = frozenset({"", "?", "na", "n/a", "#n/a", "nan", "null", "nat", "<na>"})
# As databases, spreadsheets and statistics packages export a gap. No one would name a category so.
CODED_GAPS = SURE_GAPS | {
    *("<nil>", "\\n", "\\\\n", "(null)", "<null>", "[null]", "$null$", "(blank)", "(empty)", ".", "._"),
    *("#na", "#n/a n/a", "#null!", "#value!", "#div/0!", "#ref!", "#num!", "#name?", "#nv"),
    *("-nan", "+nan", "1.#ind", "-1.#ind", "1.#qnan", "-1.#qnan", "na_real_", "na_integer_", "sysmis"),
    *(f".{letter}" for letter in ascii_lowercase),  # SAS's and Stata's special gaps
}
# These are exported for a gap too, but can be a category, as in "cover: None". Among categories each is kept as one:
# a learner treats a gap as just one more category, so that loses nothing.
NULL_WORDS = frozenset({"none", "(none)", "nil", "undefined", "n.a.", "n.a", "-", "--", "---", "–", "—"})
GAPS = CODED_GAPS | NULL_WORDS
# These are gaps only among numbers or times.
GAPS_AMONG_FIGURES = GAPS | {
    *("missing", "unknown", "unk", "not available", "not applicable", "not known", "no data", "blank", "empty"),
    *("n/d", "n.d.", "k.a.", "..", "...", ":", "*", "??", "???"),
}
ZERO_DATES = ("0000-00-00", "00/00/0000", "00.00.0000", "00-00-0000", "0000/00/00")  # MySQL's and SAP's

TRUTHS = {"true": 1.0, "yes": 1.0, "y": 1.0, "t": 1.0, "false": 0.0, "no": 0.0, "n": 0.0, "f": 0.0}

# A gap in a column of whole numbers makes pandas write 5411 as 5411.0. Three zeros could be a thousand.
_ZERO_FRACTION = re.compile(r"(?P<whole>-?\d+)[.,](?:00?|0{4,})")
_INVISIBLE = dict.fromkeys(map(ord, "\0\u00ad\u200b\u2060\ufeff"))


@lru_cache(4_096)
def name_key(name: str) -> str:
    """What is left of a column's name when case and spacing don't count."""
    return re.sub(r"[\s_]+", "_", unicodedata.normalize("NFC", name).strip().casefold())


def as_text(cell: object) -> str:
    """A cell of any type as text, with no spaces around it. A whole number has no fraction, and None is empty."""
    if cell is None:
        return ""
    if isinstance(cell, float | np.floating | Decimal) and float(cell).is_integer():
        return str(int(cell))
    return str(cell).strip()


def id_key(cell: object) -> str:
    """What makes two ids the same: 7, 7.0, "7" and "7.0" are one id, and "007" another."""
    text = as_text(cell)
    if text.endswith("0") and (match := _ZERO_FRACTION.fullmatch(text)):
        return match["whole"]
    return text


def word_key(cell: object) -> str:
    """What makes two words the same: as for ids, and whatever their case, spacing or Unicode form."""
    text = as_text(cell)
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFKC", text).translate(_INVISIBLE)
    return id_key(" ".join(text.split())).casefold()


def category_code(key: str) -> float:
    """A category's code depends on its text alone, so it needs no dictionary and no look at other rows."""
    return float(zlib.crc32(key.encode(errors="replace")))
