"""Classification of numbers as identifiers or as years, prices, times and quantities.

A number is an identifier unless its format or its context shows otherwise. This covers phone
numbers of every national format, including mistyped and unassigned ones.
"""

import re
import unicodedata
from collections.abc import Iterator
from itertools import groupby

from keras_textgan.data.redaction.spans import Category, Span

# Digits, and Latin, Greek, Cyrillic and full-width letters. In scripts without spaces, a number
# is adjacent to words that are not part of it.
_ALPHANUMERIC = r"[\da-zA-ZÀ-ÖØ-öø-ɏΑ-ωЀ-ӿＡ-Ｚａ-ｚ]"
ALPHANUMERIC_RUN = re.compile(rf"{_ALPHANUMERIC}+")
_TOKEN = re.compile(rf"{_ALPHANUMERIC}++(?:[-_+/]{_ALPHANUMERIC}++)*+")
_DIGIT = re.compile(r"\d")
_DASHES = "‐‑‒–—−－ー"
_GROUP_SEPARATOR = re.compile(rf"[ ().\-/_·•．（）{_DASHES}]{{1,5}}|[,:'’٬]| : | , (?=\d{{3}}\b)")
_SPACED_PUNCTUATION = re.compile(r" ?([-/:,]) ?| (\.) ")
_TO_HYPHEN = str.maketrans(_DASHES, "-" * len(_DASHES))

_MIN_DIGIT_COUNT = 4
_CONTEXT_LENGTH = 48
_MAX_ORDINARY_LENGTH = 80

_YEAR = r"(?:1[89]\d\d|20[0-4]\d)"
_ANY_YEAR = r"(?:1\d|2[01])\d\d"
_DAY = r"(?:[0-2]?\d|3[01])"
_TIME = r"(?:[01]?\d|2[0-4])(?:[:.h][0-5]\d|:[0-5]\d:[0-5]\d(?:\.\d{1,3})?)(?:[ap]m?|z)?"
_GROUPED = r"[1-9]\d{0,2}(?:(?:,\d\d)*(?:[,'’٬]\d{3})+(?:\.\d\d?)?|(?:\.\d{3})?\.000|\.\d{3},\d\d)"
_UNIT = (
    r"(?:[kmgt]i?b|[kmg]?hz|[kmc]?m|[km]?g|ml|[km]?wh?|mah|[km]bps|rpm|dpi|psi|btu|k?cal|cc|hp"
    r"|ft|lbs?|oz|mph|sq|sqft|px|ms|hrs?|mins?|pts|bce?|ad|ce|usd|eur|gbp|inr|kr|zł|chf|yen|yuan"
    r"|(?:dollar|euro|pound|buck|rupee|peso|cent|franc|mile|yard|acre|met(?:er|re)|kilo\w*|gram"
    r"|ton|tonne|lit(?:er|re)|gallon|watt|volt|calorie|degree|second|minute|hour|day|week|month"
    r"|year|time|page|word|point|step|unit|item|piece|pixel|song|copie|vote|view|review|user"
    r"|customer|employee|worker|student|soldier|troop|job|seat|row|file|photo|follower)s?"
    r"|feet|foot|square|people|men|women|children|percent|million|billion|руб\w*)"
)
_SMALL_NUMBER = r"(?:\d{1,3}(?:[.,]\d\d?)?(?:[a-z]{1,2}|[a-z]{4,})?|[a-z]{1,4}\d\d?)"
_ORDINARY_ITEM = (
    rf"(?:{_YEAR}(?:s|-\d\ds?|/\d\d)?|1\d[05]0s?|[1-9]\d?0{{3,6}}|{_TIME}|{_GROUPED}|\d\d?\.\d{{3,4}}"
    rf"|\d{{1,5}}\.\d\d?|\d{{1,6}}(?:{_UNIT}|th)|(?:1080|1440|2160)[pi]|\d{{1,4}}x\d{{1,4}}"
    rf"|{_SMALL_NUMBER})"
)
_DATE = (
    rf"(?:{_DAY}[-/.]{_DAY}[-/.]{_YEAR}|{_DAY}/{_DAY}(?:/\d\d|-{_DAY}(?:/{_DAY})?(?:th)?)"
    rf"|{_YEAR}[-/.]{_DAY}[-/.]{_DAY}(?:t{_TIME})?)"
)
_ORDINARY = re.compile(rf"{_DATE}|{_ORDINARY_ITEM}(?:[-/:,]{_ORDINARY_ITEM})?")
_DATE_OR_TIME = re.compile(rf"{_DATE}|\d\d?:\d\d.*|\d{3}0s")
_HISTORICAL_YEAR = re.compile(rf"{_ANY_YEAR}(?:-{_ANY_YEAR}|-\d\d)?")
_AMOUNT_ITEM = r"(?:[1-9]\d{0,6}|[1-9]\d{0,2}(?:[ .,]\d{3}){1,3})(?:[.,]\d\d?)?[km]?"
_AMOUNT = re.compile(rf"{_AMOUNT_ITEM}(?:-{_AMOUNT_ITEM})?")
_PHONE_GROUPS = re.compile(
    r"(?<![\d.,:/-])(?:\d{3}[ -](?!\d000)\d{4}|0\d{1,3}[ /-]\d{3,4}"
    r"|\d{1,3}(?: (?!000)\d{2,3}){2}|\d{2,3} \d{2,3} \d{4}|\d(?: \d){6}|\d{4} \d{4}(?<!"
    rf"{_YEAR} {_YEAR}))(?![\d:/a-z-])"
)
_VOUCHER = re.compile(r"[A-Z\d]{4,6}(?:-[A-Z\d]{4,6}){1,7}")
_AFFIXED_WORDS = re.compile(r"(?<!\w)[A-Za-z][a-z]+[-/]|(?<=\w)[-/](?:[A-Z]?[a-z]+)(?!\w)")

_CURRENCY = r"[$€£¥₹₽₩₺¢]"
_CURRENCY_BEFORE = re.compile(rf"(?:{_CURRENCY}|\b(?:usd|eur|gbp|inr|chf|rs\.?|kr\.?)) ?$")
_UNIT_AFTER = re.compile(rf" ?(?:{_CURRENCY}(?! ?\d)|[%°年円元人个件원년]|{_UNIT}\b)")
_PLURAL_AFTER = re.compile(r" [a-z]{3,}s\b")
_QUANTITY_BEFORE = re.compile(
    r"\b(?:over|under|than|nearly|almost|approximately|roughly|around|up to|at least|costs?"
    r"|priced?|paid|pay|spent|worth|total|scored?|salary|population)(?: of| is| was|:)? $"
)
_TEMPORAL_BEFORE = re.compile(
    r"\b(?:in|since|until|till|from|during|before|after|circa|year|of|by|between|early|late"
    r"|ad|en|im|seit|depuis|desde|в|(?:back|forward|ahead) to"
    r"|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}(?: \d\d?(?:th)?)? ?,?) $"
)
_SECRET = (
    r"(?:\b(?:pin|otp|cvv|cvc|passcode|password|passwort|combination|combo|keypad|lockbox|padlock"
    r"|\w*code|\w*kod|c[oó]digo|codice|clave|senha|код\w*|пин|пароль)s?\b"
    r"|密码|密碼|验证码|暗証番号|コード|비밀번호|رمز|कोड|पिन)"
)
_SECRET_BEFORE = re.compile(rf"{_SECRET}[^.!?\d]*$")
_LOCK = r"\b(?:gate|door|alarm|safe|lock|locker|buzzer|intercom)\b"
_SECRET_DIRECTLY_BEFORE = re.compile(rf"{_SECRET}(?: is| was)?[ :=#]*$")
_LOCK_BEFORE = re.compile(rf"{_LOCK}(?: is| was| (?:opens|unlocks) with)?[ :=#]*$")
_SECRET_AFTER = re.compile(
    rf" (?:(?:is|was|as|on|into|at|for) (?:\w+ ){{1,3}}(?:{_SECRET}|{_LOCK})"
    r"|(?:to )?(?:open|unlock)s? the\b)"
)
_IDENTIFIER_BEFORE = re.compile(
    r"(?:[#№]|\b(?:order|account|acct|ref|reference|id|ticket|invoice|inv|booking|number|no\.|nr"
    r"|room|ext|extension|zip|serial|tracking|card|ending(?: in| with)?|ends (?:in|with)|digits"
    r"|typed?|enter(?:ed)?|dial(?:l?ed)?|press(?:ed)?|(?:punch|key|type|put)(?:e?d)? in|tel|phone)"
    r"(?: is| was| are)?[.:]?)[ :#-]*$"
)


def find_numeric_identifiers(text: str) -> Iterator[Span]:
    """Yields the phone numbers, codes, keys and other identifiers of `text`, in order."""
    for start, end in _find_digit_groups(text):
        before, after = _get_context(text, start, end)
        if _is_identifier(text[start:end], before, after):
            yield Span(start - before.endswith("+"), end, Category.IDENTIFIER)


def has_ordinary_format(number: str) -> bool:
    """Returns whether `number` is formatted as a year, date, time, or round or small quantity."""
    return bool(_ORDINARY.fullmatch(number.strip(".")))


def has_ordinary_context(text: str, start: int, end: int) -> bool:
    """Returns whether its context marks `text[start:end]` as a year, a price or a quantity."""
    number, (before, after) = _normalize_number(text[start:end]), _get_context(text, start, end)
    return _is_year(number, before) or bool(
        _AMOUNT.fullmatch(number) and (_CURRENCY_BEFORE.search(before) or _UNIT_AFTER.match(after))
    )


def _get_context(text: str, start: int, end: int) -> tuple[str, str]:
    before = text[max(start - _CONTEXT_LENGTH, 0) : start]
    return before.lower(), text[end : end + _CONTEXT_LENGTH].lower()


def _find_digit_groups(text: str) -> Iterator[tuple[int, int]]:
    """Yields the range of each run of digit-containing tokens that are joined by separators."""
    start = end = -1
    for token in _TOKEN.finditer(text):
        if token[0].isalpha() or not _DIGIT.search(token[0]):
            continue
        separator = _GROUP_SEPARATOR.match(text, end) if end >= 0 else None
        if not separator or separator.end() != token.start():
            if end >= 0:
                yield start, end
            start = token.start()
        end = token.end()
    if end >= 0:
        yield start, end


def _is_identifier(value: str, before: str, after: str) -> bool:
    if len(value) < 3:
        return False
    if len(_DIGIT.findall(value)) < _MIN_DIGIT_COUNT:
        return _is_random_key(value) or bool(_SECRET_DIRECTLY_BEFORE.search(before))
    if len(value) > _MAX_ORDINARY_LENGTH:
        return True
    number = _normalize_number(value)
    if _AMOUNT.fullmatch(number) and _CURRENCY_BEFORE.search(before):
        return False
    if _SECRET_DIRECTLY_BEFORE.search(before) or _SECRET_AFTER.match(after):
        return True
    if _AMOUNT.fullmatch(number) and _UNIT_AFTER.match(after):
        return False
    is_year = _is_year(number, before)
    if not _DATE_OR_TIME.fullmatch(number) and (
        _IDENTIFIER_BEFORE.search(before)
        or _LOCK_BEFORE.search(before)
        or (_SECRET_BEFORE.search(before) and not is_year)
    ):
        return True
    if is_year or _is_quantity(number, before, after):
        return False
    return bool(_PHONE_GROUPS.search(number)) or not all(map(has_ordinary_format, number.split()))


def _normalize_number(value: str) -> str:
    """Returns `value` in lower-case ASCII, without brackets, tokenizer spaces or affixed words."""
    if not value.isascii():
        value = unicodedata.normalize("NFKC", value).translate(_TO_HYPHEN)
        value = _DIGIT.sub(lambda digit: str(int(digit[0])), value)
    value = " ".join(value.replace("(", " ").replace(")", " ").split())
    return _AFFIXED_WORDS.sub("", _SPACED_PUNCTUATION.sub(r"\1\2", value)).lower()


def _is_year(number: str, before: str) -> bool:
    return bool(_HISTORICAL_YEAR.fullmatch(number) and _TEMPORAL_BEFORE.search(before))


def _is_quantity(number: str, before: str, after: str) -> bool:
    if not _AMOUNT.fullmatch(number) or len(number) > 6:
        return False
    is_round_count = number.endswith("0") and _PLURAL_AFTER.match(after)
    return bool(is_round_count or _QUANTITY_BEFORE.search(before))


def _is_random_key(value: str) -> bool:
    """Returns whether `value` is a voucher code, or mixes letters and digits like hex or base64."""
    return bool(_VOUCHER.fullmatch(value)) or any(
        len(run) >= 16 or (len(run) >= 6 and len(list(groupby(run, str.isdigit))) >= 4)
        for run in ALPHANUMERIC_RUN.findall(value)
    )
