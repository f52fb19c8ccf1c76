import pytest

from agora_agent.content._tokens import estimate_tokens
from agora_agent.documents import READABLE_TYPES
from tests.documents import errands
from tests.documents.helpers import examined, extracted, measured_check, refusal, text_of

FRENCH = "prénom;ville;prix\nZoé;Besançon;12 €\nFrançois;Orléans;“très élevé”\n"
JAPANESE = "名前,住所,備考\n山田太郎,東京都千代田区,これは見本です\n"
RUSSIAN = "имя,город\nИван Петров,Москва\nМария Смирнова,Новосибирск\n"
CHINESE = "姓名,城市,备注\n张伟,北京市,这是一个简单的例子\n"
POLISH = "miasto,opis\nŁódź,Zażółć gęślą jaźń i pójdź do domu\n"


def as_read(data, **options):
    return text_of(data, examined(data, "a.txt", **options).facts.text_encoding)


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *[(FRENCH, name) for name in ["utf-8", "utf-8-sig", "utf-16", "cp1252"]],
        (JAPANESE, "shift_jis"),
        (JAPANESE, "utf-16"),
        (RUSSIAN, "cp1251"),
        (CHINESE, "gb18030"),
    ],
    ids=lambda value: value[:9],
)
def test_text_is_the_same_however_it_was_saved(text, encoding, line_end):
    data = text.replace("\n", line_end).encode(encoding)
    facts = examined(data, "a.csv", language="en").facts
    assert (facts.text_chars, facts.text_tokens) == (len(text), estimate_tokens(text))
    assert text_of(data, facts.text_encoding) == text_of(data) == text


@pytest.mark.parametrize(
    ("word", "encoding", "language"),
    [
        *[(word, "cp1252", "en-US") for word in ["Café", "Hélène Lefèvre", "£3.50", "Müller", "½ cup"]],
        ("Łukasz;Łódź", "cp1250", "pl"),
        ("Dvořák", "cp1250", "cs_CZ"),
        ("Çağrı Yılmaz", "cp1254", "tr"),
        ("陳大文", "big5", "zh-Hant"),
        ("张三", "gb18030", "zh-hans"),
        ("김민수", "cp949", "ko"),
    ],
)
@pytest.mark.parametrize("rows_before", [0, 200])
def test_the_language_settles_a_file_with_too_few_accents_to_judge(word, encoding, language, rows_before):
    text = "name,n\n" + "abc,1\n" * rows_before + f"{word},3\n"
    assert as_read(text.encode(encoding), language=language) == text


@pytest.mark.parametrize("word", ["£3.50", "€12 20°C", "Muñoz Peña"])
def test_a_long_western_export_is_not_taken_for_another_language(word):
    text = "id,name\n" + "".join(f"{number},{word}\n" for number in range(400))
    assert as_read(text.encode("cp1252"), language="en") == text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("jméno;město;částka\nJiří Dvořák;Plzeň;1200\nŠárka Nováková;České Budějovice;300\n", "cp1250"),
        (POLISH, "cp1250"),
        ("שם,עיר\nדוד כהן,ירושלים\n", "cp1255"),
    ],
    ids=["Czech", "Polish", "Hebrew"],
)
def test_an_english_site_reads_a_file_that_is_clearly_in_another_language(text, encoding):
    assert as_read(text.encode(encoding), language="en") == text


@pytest.mark.parametrize(("encoding", "said"), [("cp1252", "cp1252"), ("utf-8", ""), ("utf-16", "")])
def test_only_a_guess_is_named(encoding, said):
    assert extracted(FRENCH.encode(encoding), "text/plain").contents.guessed_encoding == said


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("start", ["BMI", "MZ", "ID3", "GIF89a", "%PDF", "%PDF-1.4", "x;%PDF-1.7", "OTTO"])
def test_a_csv_that_starts_like_a_binary_format_is_text(start, encoding):
    text = f"{start};{FRENCH}"
    result = examined(text.encode(encoding), "a.csv")
    assert result.content_type == "text/csv"
    assert text_of(text.encode(encoding), result.facts.text_encoding) == text


def test_a_word_where_tar_has_its_signature_is_text():
    data = "é".encode().ljust(256, b",") + b"custard\n"
    assert examined(data, "a.csv").content_type == "text/csv"


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (b"a,b\x00\n1,2\n", "a,b\n1,2\n"),
        (b"a,b\n1,2\n" + bytes(500), "a,b\n1,2\n"),
        (b"a\x01b\x01c\n1\x012\x013\n", "a\x01b\x01c\n1\x012\x013\n"),
        (b"\x1b[31mFAIL\x1b[0m \x1b[1mx\x1b[0m\n", "\x1b[31mFAIL\x1b[0m \x1b[1mx\x1b[0m\n"),
        (JAPANESE.encode()[:-2], JAPANESE[:-2] + "\ufffd"),
        (b"\xef\xbb\xbf\xef\xbb\xbfa", "a"),
        (b"\xef\xbb\xbf", ""),
        (b"\n\nthird line", "\n\nthird line"),
    ],
    ids=["stray NUL", "padding", "Hive", "colours", "cut short", "two BOMs", "only a BOM", "blank lines"],
)
def test_untidy_text_is_read(data, expected):
    assert (as_read(data), examined(data, "a.txt").facts.text_chars) == (expected, len(expected))


def test_the_host_chooses_the_encodings():
    data = POLISH.encode("cp1250")
    assert as_read(data, encodings=["utf-8", "cp1252", "cp1250"], language="en") == POLISH
    assert as_read(b"name,price\n\xa33.50\n", encodings=["utf-8", "cp1252"]) == "name,price\n£3.50\n"
    assert as_read(FRENCH.encode("mac-roman"), encodings=["utf-16", "utf-8", "mac-roman"]) == FRENCH
    assert as_read(JAPANESE.encode("shift_jis"), encodings=["latin-1", "shift_jis"]) == JAPANESE
    assert "UTF-8" in refusal(data, encodings=["utf-8"]).message


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_with_no_bom_is_told_what_to_save_as_and_still_reads_where_it_was_stored(encoding):
    assert "save it as UTF-8" in refusal(FRENCH.encode(encoding), "a.csv").message
    assert text_of(FRENCH.encode(encoding), encoding) == FRENCH


def test_a_character_that_does_not_decode_is_named():
    result = extracted(b"a\xffb", "text/plain", encoding="utf-8")
    assert (result.text, len(result.omissions)) == ("a\ufffdb", 1)


@pytest.mark.parametrize("damage", [b"\xe9", b"\xd0", b"\x81", "山".encode()[:2]])
@pytest.mark.parametrize("text", [FRENCH * 3, RUSSIAN, JAPANESE], ids=["French", "Russian", "Japanese"])
def test_a_bad_byte_in_utf8_is_never_silent(text, damage):
    data = text.encode() + damage + b"\n" + text.encode()
    assert as_read(b"\xef\xbb\xbf" + data) == f"{text}\ufffd\n{text}"
    assert extracted(data, "text/plain").contents.guessed_encoding


def test_a_large_export_is_measured_in_pieces_and_judged_where_ascii_stops():
    rows = b"12345,plain words,67890\r\n" * 1_000_000
    result, peak = measured_check(errands.with_peak_memory, rows + JAPANESE.encode())
    assert (result.facts.text_encoding, result.facts.text_chars) == ("utf-8", 24_000_000 + len(JAPANESE))
    assert peak < len(rows) / 2


@pytest.mark.parametrize(
    ("name", "declared", "expected"),
    [
        ("a.md", "", "text/markdown"),
        ("a.json", "application/json", "application/json"),
        ("a.yml", "application/x-yaml", "application/yaml"),
        ("a.html", "text/html", "text/html"),
        ("a.sh", "application/x-sh", "text/x-shellscript"),
        ("a.rs", "text/x-rust", "text/plain"),
        ("a.ts", "video/mp2t", "text/plain"),
        ("a.geojson", "application/geo+json", "text/plain"),
    ],
)
def test_any_text_is_accepted_and_read_as_it_is(name, declared, expected):
    assert examined(b"# one\ntwo", name, declared, readable=READABLE_TYPES).content_type == expected
    result = extracted(b"# one\ntwo", expected)
    assert (result.text, result.contents.lines) == ("# one\ntwo", 2)
    assert len(result.contents.headings) == (expected == "text/markdown")
