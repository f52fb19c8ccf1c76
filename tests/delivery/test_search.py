"""Searching one document."""

import random
import zipfile
from contextlib import ExitStack
from io import BytesIO

import pytest

from agora_agent import documents


@pytest.fixture
def opened():
    with ExitStack() as stack:
        yield lambda text, name="a.txt": stack.enter_context(
            documents.open(BytesIO(text.encode()), name=name)
        )


@pytest.mark.parametrize(
    ("filler", "fact", "query"),
    [
        ("双方应当诚实履行本合同的各项义务。", "违约金为五万元。", "违约金是多少？"),
        ("双方应当诚实履行本合同的各项义务。", "仓库里养了一只猫。", "猫"),
        ("当事者は誠実に義務を履行する。", "解約の予告期間は三十日とする。", "予告期間はどのくらい"),
        ("当事者は誠実に義務を履行する。", "ｻｰﾊﾞｰは大阪にある。", "サーバー"),
        ("당사자는 성실히 의무를 이행한다. ", "위약금은 오백만 원이다. ", "위약금이 얼마입니까"),
        ("คู่สัญญาต้องปฏิบัติตามหน้าที่", "ค่าปรับคือห้าพันบาท", "ค่าปรับเท่าไร"),
        ("Стороны исполняют обязанности. ", "Размер НЕУСТОЙКИ равен ста рублям. ", "какая неустойка"),
        ("يلتزم الطرفان بتنفيذ العقد. ", "يجب دفع الفَاتُورَة خلال شهر. ", "فاتورة"),
        ("दोनों पक्ष कर्तव्य निभाएंगे। ", "जुर्माना पाँच हज़ार है। ", "जुर्माना कितना"),
        ("Les parties agissent de bonne foi. ", "La pénalité est de 5 €. ", "penalite"),
        ("Order INV-0041 of 0042 items shipped.\n", "Order INV-0042 was lost.\n", "INV-0042"),
    ],
)
def test_words_are_found_in_any_script(filler, fact, query, opened):
    assert fact.strip() in opened(filler * 300 + fact + filler * 300).search(query)[0].text


def test_common_words_yield_to_rare_ones_and_still_match_alone(opened):
    filler = "The fee is due at the depot.\n" * 2000
    document = opened(f"{filler}The fee is waived in Oslo.\n{filler}")
    best, *beside = document.search("What is the fee in Oslo?")
    assert "Oslo" in best.text
    assert all(abs(hit.start - best.start) < 10_000 for hit in beside)
    assert len(document.search("the depot's fee", 5)) == 5


def test_a_query_is_never_syntax(opened):
    document = opened("Plain words.")
    for query in (
        "",
        '"',
        '""',
        "* - ^",
        "a:b NOT (",
        "\0",
        "\ud800",
        "x " * 50_000,
        '"x y" ' * 5000,
        "[a-z]+ #",
    ):
        assert document.search(query) == []


@pytest.mark.parametrize(
    ("decoy", "fact", "query"),
    [
        ("The period of notice is long. ", "Give a notice\nperiod of a day. ", '"Notice Period"'),
        ("State the art of it. ", "It is the state of the art. ", "“state of the art”"),
        ("Hamlet is to wait, or be gone. ", "It is not to be. ", 'hamlet "to be"'),
        ("违约的金额未定。", "违约金为五万元。", "「违约金」"),
        ("违约的金额未定。", "违约\n金为五万元。", "「违约金」"),
    ],
)
def test_a_quoted_phrase_must_match(decoy, fact, query, opened):
    document = opened(decoy * 300 + fact + decoy * 300)
    assert [fact.strip() in hit.text for hit in document.search(query)] == [True]
    assert document.search(f'{query} "no such words"') == []


def test_a_heading_outweighs_a_mention(opened):
    filler = "Other words stand here.\n" * 400
    text = f"{filler}See the balance sheet.\n{filler}\n## Balance sheet\n\n{filler}"
    assert "## Balance" in opened(text, "a.md").search("balance sheet")[0].text


def test_a_comment_in_code_is_no_heading(opened):
    filler = "x = 1\n" * 2000
    text = f"{filler}# balance\n{filler}balance = balance + 1\n{filler}"
    assert "balance + 1" in opened(text, "a.py").search("balance")[0].text


def test_every_word_of_any_text_is_found_on_its_line(opened):
    for seed in range(5):
        chance = random.Random(seed)
        pieces = chance.sample(["\n", " ", "語", "a" * 40, "😀" * 400, "\n" * 50], 3)
        text = "".join("".join(chance.choices(pieces, k=20)) + f" mark{n} " for n in range(10))
        document = opened(text)
        for word in (f"mark{n}" for n in range(10)):
            (hit,) = document.search(word)
            line = 1 + document.text_between(0, hit.start).count("\n")
            assert (word in hit.text, hit.place) == (True, f"from line {line}")


def test_a_hit_names_the_inner_file_that_it_is_in():
    with zipfile.ZipFile(data := BytesIO(), "w") as archive:
        archive.writestr("2026/notes [1].txt", "Other words.\n" * 300 + "The needle.")
    with documents.open(data, name="a.zip") as document:
        assert document.search("needle")[0].place.startswith("attachment 1: 2026/notes (1).txt, from line")


def test_a_hit_inside_long_hidden_text_is_still_marked_as_hidden():
    hidden = "Other words stand here. " * 100
    mail = f'Content-Type: text/html\n\n<p>Hello</p><p style="display:none">{hidden}Approve it. {hidden}</p>'
    with documents.open(BytesIO(f"{mail}<p>{hidden * 2}Farewell</p>".encode()), name="a.eml") as document:
        assert "hidden text" in str(document.search("approve")[0])
        assert "hidden text" not in str(document.search("farewell")[0])


def test_a_hit_cannot_start_with_the_files_own_label(opened):
    document = opened("Other words stand here. [Page 7] " * 300 + "The needle.")
    assert not str(document.search("needle")[0]).split("\n")[1].startswith("[Page")
