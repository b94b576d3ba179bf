"""A cell of a text column as its category's code."""

import math

from belated.data.schema import Column
from belated.data.words import CODED_GAPS, SURE_GAPS, as_text, category_code, word_key


def code_in(column: Column, cell: object) -> float:
    """The cell's code, or NaN for a gap."""
    key = word_key(cell)
    if key in SURE_GAPS or key in column.gaps:
        return math.nan
    if column.released_codes:
        # Format version 1 knew fewer gaps, and told 5411.0 from 5411. What it learnt under such a code still applies.
        for spelling in (as_text(cell).casefold(), key, f"{key}.0"):
            if (code := category_code(spelling)) in column.released_codes:
                return code
    return math.nan if key in CODED_GAPS else category_code(key)
