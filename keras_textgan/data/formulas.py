"""Protection against formula injection in files that a spreadsheet application opens."""

import functools
import unicodedata

import regex

_FORMULA_SIGNS = "=+-@−＝＋－＠"

# Spreadsheets skip whitespace, quotes and invisible characters before the sign.
_FORMULA_START = rf'[\s"\p{{Cc}}\p{{Cf}}]*[{regex.escape(_FORMULA_SIGNS)}]'
# A spreadsheet splits a line at the delimiter of its locale, which may differ from the file's.
_LOCALE_DELIMITERS = ",;\t"


def starts_with_formula(text: str) -> bool:
    """Returns whether a spreadsheet may evaluate a cell that holds `text`.

    Example:
        >>> starts_with_formula(" =1+1"), starts_with_formula("1+1=2")
        (True, False)
    """
    return bool(_compile_pattern("").match(unicodedata.normalize("NFKC", text)))


def contains_formula(text: str, delimiter: str) -> bool:
    """Returns whether a spreadsheet may evaluate any part of a cell in a delimited file.

    Args:
        text: string. The value of the cell.
        delimiter: string. The delimiter of the file.

    Example:
        >>> contains_formula("a;=1", delimiter=","), contains_formula("a;=1", delimiter=";")
        (True, False)
    """
    text = unicodedata.normalize("NFKC", text)
    # OWASP also lists a leading tab or carriage return as a formula trigger.
    return text.lstrip(" ").startswith(("\t", "\r")) or bool(
        _compile_pattern(delimiter).search(text)
    )


def escape_formula(cell: str) -> str:
    """Inserts `'` wherever a formula may start in a cell of a comma-separated file.

    Example:
        >>> escape_formula("=1;@a")
        "'=1;'@a"
    """
    return _compile_pattern(",").sub("'", cell)


@functools.cache
def _compile_pattern(delimiter: str) -> regex.Pattern[str]:
    """Returns a pattern that matches the empty string before each possible formula."""
    other_delimiters = _LOCALE_DELIMITERS.replace(delimiter, "")
    return regex.compile(f"(?<=^|[{other_delimiters}])(?={_FORMULA_START})")
