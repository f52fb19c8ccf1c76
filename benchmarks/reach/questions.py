"""Generated files, each with questions whose answers are known. The same size gives the same bytes."""

import io
import random
import textwrap
import zipfile
from dataclasses import dataclass
from typing import Any

from tests.support import drawn

_PARTIES = ["The supplier", "The buyer", "The carrier", "Each subcontractor", "The insurer", "The auditor"]
_DUTIES = ["shall review", "must report", "may dispute", "will approve", "shall record", "must settle"]
_SUBJECTS = ["penalty", "deposit", "warranty", "licence fee", "storage charge", "rebate", "notice period"]
_PLACES = ["Aldmoor", "Brightwell", "Caskade", "Dunmere", "Eastholm", "Farrowby", "Glenwick", "Harlow"]
_ENDINGS = ["within {} days", "under clause {}", "before week {}", "in at most {} instalments"]
_CHINESE = (
    ["供应商", "买方", "承运人"],
    ["应当审核", "必须报告", "可以核对"],
    ["违约金", "押金", "仓储费", "保修费"],
)
_CHINESE_PLACES = ["杭州", "成都", "青岛", "厦门"]


@dataclass(frozen=True)
class Question:
    kind: str
    text: str
    # It is reached when this is in the request.
    fact: str
    tool: str
    args: dict[str, Any]


@dataclass(frozen=True)
class Case:
    name: str
    data: bytes
    questions: list[Question]


def _search(kind: str, text: str, fact: str, query: str) -> Question:
    return Question(kind, text, fact, "search_files", {"query": query})


def _sql(kind: str, text: str, fact: object, sql: str) -> Question:
    return Question(kind, text, str(fact), "query_table", {"sql": sql})


def _prose(size: int, chance: random.Random) -> tuple[list[str], list[Question]]:
    """Pages of about 2,600 characters. Each fact's subject and place also occur all through the filler."""

    def sentence() -> str:
        party, duty, subject, place, ending = map(
            chance.choice, (_PARTIES, _DUTIES, _SUBJECTS, _PLACES, _ENDINGS)
        )
        return f"{party} {duty} the {subject} at {place} {ending.format(chance.randrange(2, 99))}."

    pages = [[sentence() for _ in range(38)] for _ in range(max(3, size // 2600))]
    questions = []

    def plant(text: str) -> str:
        fact = f"{chance.randrange(100_000, 999_999)}"
        chance.choice(pages).insert(chance.randrange(38), text.format(fact))
        return fact

    for subject, place in zip(chance.sample(_SUBJECTS, 3), chance.sample(_PLACES, 3), strict=True):
        fact = plant(f"The {subject} for the {place} depot is {{}} euros.")
        words = f"{subject} for the {place} depot"
        questions.append(_search("in the file's words", f"What is the {words}?", fact, words))
    fact = plant("Ms Okonkwo authorised a refund of {} euros.")
    questions.append(_search("one name in common", "How much did Okonkwo pay back?", fact, "Okonkwo"))
    fact = plant("Terminating early incurs charges totalling {} euros.")
    questions.append(
        _search("other word forms", "What total is incurred on early termination?", fact, "early")
    )
    fact = plant("Goods that arrive broken are replaced free of charge, up to a value of {} euros.")
    questions.append(
        _search("a paraphrase", "If my parcel turns up broken, what will they cover?", fact, "broken")
    )
    fact = plant("Disputes go to arbitration in Geneva, where the filing costs {} euros.")
    questions.append(
        _search(
            "a paraphrase",
            "hi, we may have to take them to an arbitrator. how pricey is it?",
            fact,
            "arbitration",
        )
    )
    fact = plant("Staff vehicles are covered up to {} euros.")
    questions.append(_search("no word in common", "How well insured is an employee's car?", fact, "vehicles"))
    return [" ".join(page) for page in pages], questions


def pdf(size: int) -> Case:
    chance = random.Random(size)
    # Its text is stored as hexadecimal digits.
    pages, questions = _prose(size * 10 // 23, chance)
    for wording in ("What does page {} say?", "Give me the reference on p. {}", "Sum up page {} for me."):
        number, fact = chance.randrange(len(pages)) + 1, f"R{chance.randrange(10**7)}"
        pages[number - 1] += f" Filed as {fact}."
        questions.append(
            Question("a named page", wording.format(number), fact, "read_file", {"pages": str(number)})
        )
    return Case("terms.pdf", drawn.pdf([textwrap.fill(page, 80) for page in pages]), questions)


def word(size: int) -> Case:
    pages, questions = _prose(size, random.Random(size + 1))
    body = "".join(f"<w:p><w:r><w:t>{page}</w:t></w:r></w:p>" for page in pages)
    schemas = "http://schemas.openxmlformats.org"
    parts = {
        "[Content_Types].xml": f'<Types xmlns="{schemas}/package/2006/content-types">'
        '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
        '<Override PartName="/word/document.xml" ContentType="application/vnd.openxmlformats-officedocument.'
        'wordprocessingml.document.main+xml"/></Types>',
        "_rels/.rels": f'<Relationships xmlns="{schemas}/package/2006/relationships"><Relationship Id="r1" '
        f'Type="{schemas}/officeDocument/2006/relationships/officeDocument" Target="word/document.xml"/>'
        "</Relationships>",
        "word/document.xml": f'<w:document xmlns:w="{schemas}/wordprocessingml/2006/main"><w:body>{body}'
        "</w:body></w:document>",
    }
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, xml in parts.items():
            archive.writestr(zipfile.ZipInfo(name), xml)
    return Case("terms.docx", file.getvalue(), questions)


def chinese(size: int) -> Case:
    chance = random.Random(size + 2)
    lines = [
        "{}{}{}的{}。".format(*map(chance.choice, (*_CHINESE[:2], _CHINESE_PLACES, _CHINESE[2])))
        for _ in range(size // 43)
    ]
    questions = []
    for place, subject in zip(_CHINESE_PLACES, _CHINESE[2], strict=True):
        fact, words = str(chance.randrange(100_000, 999_999)), f"{place}分公司的{subject}"
        lines.insert(chance.randrange(len(lines)), f"{words}为{fact}元。")
        questions.append(_search("in Chinese", f"{words}是多少？", fact, words))
    return Case("合同.txt", "\n".join(lines).encode(), questions)


def log(size: int) -> Case:
    chance = random.Random(size + 3)
    events = [
        "INFO request served",
        "INFO cache refreshed",
        "WARN slow reply from database",
        "INFO job queued",
    ]
    lines = [
        f"{n // 3600 % 24:02}:{n // 60 % 60:02}:{n % 60:02} {chance.choice(events)} "
        f"order={1_000_000 + n} trace={chance.getrandbits(48):012x}"
        for n in range(size // 66)
    ]
    named, other, asked, again, failed = chance.sample(range(len(lines) - 1), 5)
    lines[failed] += " ERROR certificate expired for gateway-41"
    lines[-1] += " FATAL out of inodes"
    questions = [
        *(
            Question(
                "a named line", f"What is on line {n + 1:,}?", lines[n], "read_file", {"lines": str(n + 1)}
            )
            for n in (named, other)
        ),
        *(
            _search("an id", f"What happened to order {1_000_000 + n}?", lines[n], str(1_000_000 + n))
            for n in (asked, again)
        ),
        _search("in the file's words", "Which certificate expired?", "gateway-41", "certificate expired"),
        _search("no word in common", "Did anything go wrong before that?", "gateway-41", "error"),
        Question("the end", "Why did it stop?", "out of inodes", "read_file", {"lines": str(len(lines))}),
    ]
    return Case("app.log", "\n".join(lines).encode(), questions)


def table(size: int) -> Case:
    chance = random.Random(size + 4)
    rows = [
        (f"INV-{n:07}", chance.choice(_PLACES), chance.choice(_SUBJECTS), chance.randrange(10**7))
        for n in range(size // 41)
    ]
    amounts, picked, named = [row[3] for row in rows], chance.choice(rows), chance.randrange(len(rows))
    of_one = sum(row[3] for row in rows if row[1] == "Dunmere")
    over_half = sum(amount for amount in amounts if amount > 5_000_000)
    questions = [
        _sql(
            "a sum by a condition",
            "What do the invoices above five million come to?",
            over_half,
            "SELECT sum(amount) FROM data WHERE amount > 5000000",
        ),
        _sql("a whole column", "What is the total?", sum(amounts), "SELECT sum(amount) FROM data"),
        _sql("a whole column", "What is the largest amount?", max(amounts), "SELECT max(amount) FROM data"),
        _sql("an id", f"How much is {picked[0]}?", picked[3], f"SELECT * FROM data WHERE id = '{picked[0]}'"),
        _sql(
            "a named line",
            f"Show row {named + 1}.",
            rows[named][3],
            f"SELECT * FROM data LIMIT 1 OFFSET {named}",
        ),
        _sql(
            "a sum by a name",
            "What is Dunmere's total?",
            of_one,
            "SELECT sum(amount) FROM data WHERE place = 'Dunmere'",
        ),
    ]
    text = "id,place,subject,amount\n" + "".join("{},{},{},{}\n".format(*row) for row in rows)
    return Case("invoices.csv", text.encode(), questions)
