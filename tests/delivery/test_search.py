"""The index of a file's text."""

import random

import pytest

from agora_agent.documents.search import build_index, passages_of, search


@pytest.fixture
def indexed(tmp_path):
    def index(text, breaks=()):
        (tmp_path / "text").write_bytes(text.encode())
        (tmp_path / "index").unlink(missing_ok=True)
        build_index(tmp_path / "text", tmp_path / "index", breaks)
        return tmp_path / "index"

    return index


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
def test_words_are_found_in_any_script(filler, fact, query, indexed):
    text = filler * 300 + fact + filler * 300
    best = search(indexed(text), query, 5)[0]
    assert fact.strip() in text.encode()[best.start : best.end].decode()


def test_in_a_long_file_common_words_yield_to_rare_ones_and_still_match_alone(indexed):
    filler = "The fee is due at the depot.\n" * 25_000
    text = f"{filler}The fee is waived in Oslo.\n{filler}"
    index = indexed(text)
    best = search(index, "What is the fee in Oslo?", 5)[0]
    assert "Oslo" in text[best.start : best.end]
    assert len(search(index, "the depot's fee", 5)) == 5


@pytest.mark.parametrize("query", ["", '"', "* - ^", "a:b NOT (", "\0", "\ud800", "x " * 50_000])
def test_a_query_is_never_syntax(query, indexed):
    assert search(indexed("Plain words."), query, 5) == []


def test_passages_cover_the_text_and_know_their_line():
    for seed in range(10):
        chance = random.Random(seed)
        pieces = chance.sample(["\n", " ", "語", "a" * 40, "😀" * 400, "\n" * 50], 3)
        pages = ["".join(chance.choices(pieces, k=chance.randrange(1, 200))).encode() for _ in range(2)]
        data = b"".join(pages)
        passages = list(passages_of(data, [len(pages[0])]))
        for offset in chance.choices(range(len(data)), k=20):
            passage = [each for each in passages if each.start <= offset][-1]
            assert passage.start <= offset < passage.end
            assert not passage.start < len(pages[0]) < passage.end
            assert passage.line == 1 + data[: passage.start].decode().count("\n")
