"""ARFF: a header that declares the columns, above rows that are CSV with single quotes."""

import re

from belated.errors import InputError
from belated.io.delimited import Delimited

_START = re.compile(r"(?:[ \t]*(?:%.*)?\n)*+[ \t]*@(?:relation|attribute)\s", re.IGNORECASE)
_DATA = re.compile(r"^[ \t]*@data\b.*\n", re.IGNORECASE | re.MULTILINE)
_ATTRIBUTE = re.compile(
    r"""^[ \t]*@attribute\s+(?:'(.*?)'|"(.*?)"|([^\s{]+))\s*(\{|\w+)""", re.IGNORECASE | re.MULTILINE
)
_COMMENT = re.compile(r"^[ \t]*%.*", re.MULTILINE)


def is_arff(text: str) -> bool:
    return _START.match(text) is not None


def arff_layout(text: str) -> Delimited:
    data = _DATA.search(text)
    kinds = [("".join(name), kind.lower()) for *name, kind in _ATTRIBUTE.findall(text, 0, data.start() if data else 0)]
    if not data or not kinds:
        raise InputError("The ARFF file lacks its @attribute lines or its @data line. Export it again.")
    body = _COMMENT.sub("", text[data.end() :])
    if body.lstrip().startswith("{"):
        raise InputError("The ARFF file is sparse. Save it as plain ARFF, or as CSV.")
    quote = '"' if re.search(r'(?m)(^|,) *"', body) else "'"
    # ARFF escapes a quote with a backslash, and CSV by doubling it.
    body = body.replace("\\" + quote, quote * 2)
    categories = tuple(name for name, kind in kinds if kind in ("{", "string"))
    return Delimited([name for name, _ in kinds], body, 0, text.count("\n", 0, data.end()), ",", quote, [], categories)
