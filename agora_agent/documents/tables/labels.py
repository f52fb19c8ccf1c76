"""Words that say that a row may be worked out from others, in the larger languages."""

import re
from collections.abc import Collection
from enum import Enum, auto
from functools import lru_cache

_TOTAL = (
    r"(?:(?:grand|sub|sous|net)[- ]?)?tota(?:l|ls|le|les|al|ux|lt)|total (?:général|general|geral)"
    r"|sum|summa|suma"
    r"|(?:gesamt|zwischen|end)?summe|(?:ins)?gesamt|(?:gesamt|teil)?ergebnis|somme|soma|razem|celkem|toplam"
    r"|yhteensä|i alt|összesen|(?:общий )?итого?|всего|المجموع|الإجمالي"
    r"|ogółem|łącznie|spolu|skupaj|ukupno|kokku|iš viso|kopā|σύνολο|разом|усього|всього|общо|укупно|samtals"
    r"|tổng cộng|รวม|कुल"
    r"|総?合[計计]|[総总總小][計计]|[汇匯]总|集計|합계|총계|소계"
)
_ALL = r"all(?: \w+){0,2}|overall|whole \w+|world|both sexes|persons|alle|ensemble|tous|todos"
_DERIVED = (
    r"(?:opening|closing|beginning|ending|available)(?: cash)? balance"
    r"|(?:balance )?(?:brought|carried) forward"
    r"|balance [bc]/?[fd]|(?:anfangs|end)saldo|year[- ]to[- ]date|ytd|cumulative|kumuliert"
    r"|(?:net|gross|operating)(?: \w+)? (?:income|profit|loss|margin|earnings|result|cash flow)|ebit(?:da)?"
    r"|net (?:sales|revenue)|.* (?:excluding|excl(?=\.))|eu[- ]?[12]\d|european union|euro area|oecd"
)
_RESULT = r"(?:%|net|percent(?:age)?) change|surplus|deficit|profit|saldo"
# What a report's total is of. A title, such as "Total Recall", has another word.
_TOTALLED = (
    r"\w+s|amount|cost|income|revenue|expenditure|expense|spend\w*|budget|value|price|due|paid|pay\w*|tax"
    r"|cash|debt|equity|capital|balance|net|gross|population|staff|number|count|area|volume|all|year|other"
)
_STATISTIC = r"average|avg|mean|median|minimum|maximum|count|durchschnitt|mittelwert|moyenne|promedio|平均"
_PART = (
    r"(?:of wh(?:ich|om)|o/w|thereof|davon|darunter|dont|di cui|de l[oa]s cuales|waarvan"
    r"|därav|varav|heraf|hvorav|w tym|z toho|ebből|din care|dos quais)\b"
)
_LONGEST = 60
# A column with more distinct cells than this is only searched for the commonest words.
_MANY = 5000
_STEMS = ("tota", "sum", "gesamt", "ergebnis", "計", "计")


class Label(Enum):
    # Nothing but "Total".
    TOTAL = auto()
    # "North total"
    MENTION = auto()
    # "Total Recall", unless the arithmetic says otherwise.
    TITLE = auto()
    # "All ages"
    ALL = auto()
    # "Net profit", which is no sum.
    DERIVED = auto()
    # "Change", which may be a topic too.
    DIFFERENCE = auto()
    STATISTIC = auto()
    # Max and Min are people too.
    EXTREME = auto()
    # "of which overtime"
    PART = auto()


SUM_WORDS = (Label.TOTAL, Label.MENTION, Label.TITLE, Label.ALL)
_PATTERNS = {
    Label.TOTAL: rf"\W*(?:{_TOTAL})(?: \(.*\)|: .*)?\W*",
    Label.PART: rf"\W*(?:{_PART}|в том числе|из них|うち|其中).*",
    Label.DERIVED: rf"\W*(?:{_DERIVED})\b.*|.*\b(?:ytd|to date)\W*|(?:{_RESULT})\W*",
    Label.DIFFERENCE: r"(?:change|difference|variance|balance)\W*",
    Label.MENTION: rf".*\b(?:{_TOTAL})\b.*|.*(?:[計计]|汇总)",
    Label.ALL: rf"(?:{_ALL})\W*",
    Label.STATISTIC: rf"\W*(?:{_STATISTIC})\W*",
    Label.EXTREME: r"(?:min|max)\W*",
}
_LABEL = re.compile("|".join(f"(?P<{label.name}>{pattern})" for label, pattern in _PATTERNS.items()))
_TITLE = re.compile(rf"(?:Total|Sum)(?: (?!(?i:{_TOTALLED})\b)(?:[A-Z][a-z]+|\d\d?))+")
_WORD = re.compile(rf"(?i)\W*\b(?:{_TOTAL})\b(?: for| of)?\W*")


def may_hold_totals(text: str) -> bool:
    return any(map(text.lower().__contains__, _STEMS))


def labels_among(cells: Collection[str]) -> dict[str, Label]:
    if len(cells) > _MANY:
        cells = [*filter(may_hold_totals, cells)] if may_hold_totals("\n".join(cells)) else []
    return {cell: label for cell in cells if len(cell) <= _LONGEST and (label := _label(cell.strip()))}


@lru_cache(maxsize=1024)
def _label(text: str) -> Label | None:
    found = _LABEL.fullmatch(text.lower())
    label = found and Label[str(found.lastgroup)]
    return Label.TITLE if label is Label.MENTION and _TITLE.fullmatch(text) else label


def group_named_in(label: str) -> str:
    """Such as "North" in "North total"."""
    return _WORD.sub(" ", label).strip()
