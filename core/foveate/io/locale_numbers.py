"""Parsing numbers that were written with either a decimal point or a decimal comma."""

import re
import unicodedata

#: The thousands separator that accompanies each decimal separator.
_THOUSANDS_SEPARATORS = {".": ",", ",": "."}
#: Thousands separators that may accompany both: a space, and straight and curly apostrophes.
_NEUTRAL_SEPARATORS = " '\u2019"
#: For each decimal separator, a number with optional thousands separators. A number with an
#: exponent has none: 4.010E+03 is 4010 in every locale.
_NUMBER_PATTERNS = {
    decimal: re.compile(
        rf"[+-]?(?=[{decimal}]?\d)"
        rf"((?!.*e)[1-9]\d{{0,2}}([{thousands}{_NEUTRAL_SEPARATORS}]\d{{3}})+|\d*)"
        rf"([{decimal}]\d*)?(e[+-]?\d+)?",
        re.ASCII | re.IGNORECASE,
    )
    for decimal, thousands in _THOUSANDS_SEPARATORS.items()
}
_TRANSLATION_TABLES = {
    decimal: str.maketrans(decimal, ".", thousands + _NEUTRAL_SEPARATORS)
    for decimal, thousands in _THOUSANDS_SEPARATORS.items()
}
#: The commonest form. It is unambiguous, because a thousands separator precedes three digits.
UNAMBIGUOUS_NUMBER_PATTERN = re.compile(r"-?\d{1,20}([.,](\d{1,2}|\d{4,}))?", re.ASCII)


def parse_number_candidates(text: str) -> dict[str, float]:
    """Return the value of `text` under each decimal separator that makes it a number.

    For example, "1.300" gives {".": 1.3, ",": 1300.0}, and "1,5" gives {",": 1.5}.
    """
    text = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    return {
        decimal: float(text.translate(_TRANSLATION_TABLES[decimal]))
        for decimal, pattern in _NUMBER_PATTERNS.items()
        if pattern.fullmatch(text)
    }
