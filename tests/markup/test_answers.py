"""Answers as models write them, and as a document might tell a model to."""

import re
import subprocess
import sys
from html import unescape
from html.parser import HTMLParser

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agora_agent.markup import to_html


def shown(text):
    return unescape(re.sub(r"<[^>]*>", "", to_html(text))).strip()


@pytest.mark.parametrize(
    "text",
    [
        "2*3*4 = 24",
        "a*b*c and (a+b)*(c+d)*2",
        "x**2 + y**2 = 2**3**2, a**b**c",
        "2*π*r*h, 2*-3*4, 3*$5*2, 10%*3*2",
        "width*height*depth",
        "3 * 4 * 5",
        "$5 and $10",
        "$5-$10, $5/$10, or $1,200.50 to $2k",
        "It costs $5 (in US$), or 5$ and 10$",
        "$5 each = $20 in all",
        "Price ($) and cost ($), ($)/($)",
        "从$5涨到$10，约合5$",
        "echo $HOME/$USER or $PATH:$PWD, ${a}${b}",
        "Rated $$ to $$$, not $$$$",
        "$$ for lunch and $$ for dinner",
        "See notes.md and main.py!",
        r"Cut off at \(x",
        "SELECT COUNT(*), COUNT(*) FROM t",
        "Match *.py, src/*.js, **/*.md and a/**/b",
        "Edit __init__.py, then check __name__",
        r"Open C:\Users\.config\_old\*.txt or \\server\share\$a",
    ],
)
def test_arithmetic_prices_and_paths_are_left_alone(text):
    assert unescape(to_html(text)) == f"<p>{text}</p>\n"


@pytest.mark.parametrize(
    ("text", "html"),
    [
        ("**2*3*4 = 24** and *a*", "<strong>2*3*4 = 24</strong> and <em>a</em>"),
        ("*so 2*3*4 = 24*", "<em>so 2*3*4 = 24</em>"),
        (
            "**A**pple, st**raw**berry, *e*-mail",
            "<strong>A</strong>pple, st<strong>raw</strong>berry, <em>e</em>-mail",
        ),
        ("这是**重点**内容", "这是<strong>重点</strong>内容"),
        ("**注意：**これは**「重要」**です", "<strong>注意：</strong>これは<strong>「重要」</strong>です"),
        ("**Note:**this", "<strong>Note:</strong>this"),
        (
            r"**C:\temp** or C:\\temp, __two words__",
            r"<strong>C:\temp</strong> or C:\temp, <strong>two words</strong>",
        ),
        ("**/usr/bin/**. (*a*)", "<strong>/usr/bin/</strong>. (<em>a</em>)"),
        ("H<sub>2</sub>O, m<sup>2&</sup>, <sup>a", "H<sub>2</sub>O, m<sup>2&amp;</sup>, &lt;sup&gt;a"),
        ("**$5** or **$10**", "<strong>$5</strong> or <strong>$10</strong>"),
        (r"As in \[1\], \$x\$, `$a$ <br>`", "As in [1], $x$, <code>$a$ &lt;br&gt;</code>"),
    ],
)
def test_emphasis_and_escapes_still_work(text, html):
    assert to_html(text) == f"<p>{html}</p>\n"


@pytest.mark.parametrize(
    ("text", "display", "reads"),
    [
        ("$a*b*c$", False, "a∗b∗c"),
        (r"\(a_1 * b_1 * c\)", False, "a1∗b1∗c"),
        ("$ x = 2 $", False, "x=2"),
        ("the $n$th", False, "the nth"),
        ("CO$_2$ rose", False, "CO2 rose"),
        ("H$_{2}$O", False, "H2O"),
        ("5 m$^2$.", False, "5 m2."),
        (r"25$^\circ$C", False, "25∘C"),
        (r"3$\times$4", False, "3×4"),
        ("$5 for $x^2$", False, "$5 for x2"),
        ("$p = 50% + q$", False, "p=50%+q"),
        (r"$\text{a < b} < c$", False, "a\xa0<\xa0b<c"),
        (r"So \[ \frac{a}{b} \] holds", True, "So ab holds"),
        ("$$x^2$$", True, "x2"),
        ("Sum:\n$$\na\n=\nb\n- c\n$$\nDone", True, "Sum:\na=b−c\nDone"),
        ("1. Step\n   \\[\n   a\n   + b\n   \\]", True, "Stepa+b"),
        ("\\begin{aligned}\na &= b \\\\\nc &= d\n\\end{aligned}", True, "a=bc=d"),
        ("$$a &= b \\\\ c &= d$$", True, "a=bc=d"),
        (r"$$\sum_{\substack{i\\j}} x$$", True, "∑ijx"),
        (r"$\sin x \textbf{a} \text{unit_cost} \tag{1}$", False, "sin\u2061xaunit_cost(1)"),
        ("\\[\na\n\n= b\n\\]", True, "a=b"),
        ("```math\nx+1\n```", True, "x+1"),
    ],
)
def test_maths_is_typeset(text, display, reads):
    assert to_html(text).count('<math display="block">' if display else "<math>") == 1
    assert shown(text) == reads


@pytest.mark.parametrize("text", [r"$\nosuch{a*b*c}$", r"\[ \frac{a_1} \]", r"$\def\a{\a\a}\a$"])
def test_maths_that_cannot_be_typeset_keeps_every_character(text):
    assert ('class="tex"' in to_html(text), shown(text)) == (True, text)


def test_lines_of_a_formula_stay_apart_and_aligned():
    assert to_html("$$a = 1 \\\\ b = 2$$").count("<mtr>") == 2
    assert '<mtd class="right tight-right">' in to_html(r"$$\begin{aligned}a&=b\end{aligned}$$")


def test_code_is_highlighted_and_unchanged():
    code = '\ndef f(a):\n\treturn "<b>" + a * 2  # $x$ & y\n'
    html = to_html(f"```py title\n{code}```")
    assert html.startswith('<pre><code class="language-py">')
    assert '<span class="k">def</span>' in html
    assert unescape(re.sub(r"<[^>]*>", "", html)) == code + "\n"
    assert to_html("```nosuch\n<a>\n```") == '<pre><code class="language-nosuch">&lt;a&gt;\n</code></pre>\n'


def links(text):
    return re.findall(
        r'<a[^>]* href="([^"]*)"[^>]*rel="noopener noreferrer nofollow">(.*?)</a>', to_html(text)
    )


def test_bare_addresses_are_links():
    assert links("See https://example.com/a_b_c?x=1. Or (www.example.org/a), ann@example.com") == [
        ("https://example.com/a_b_c?x=1", "https://example.com/a_b_c?x=1"),
        ("https://www.example.org/a", "www.example.org/a"),
        ("mailto:ann@example.com", "ann@example.com"),
    ]


def test_an_image_is_a_link_and_is_never_loaded():
    text = (
        "![A *chart*](https://example.com/c.png) [![badge](https://example.com/b.svg)](https://example.com)"
    )
    assert links(text) == [("https://example.com/c.png", "A chart"), ("https://example.com", "badge")]
    assert shown(text) == "A chart badge"


def test_a_cell_may_hold_line_breaks_and_pipes():
    html = to_html("| a | b |\n|--:|---|\n| one<br>two<BR/>3 | $5 |\n| $|x|$ | `a | b` |\n|($)|($)|")
    assert '<td align="right">one<br>\ntwo<br>\n3</td>' in html
    assert "<td><code>a | b</code></td>" in html
    assert (html.count("<math>"), html.count("<td")) == (1, 6)


@pytest.mark.parametrize("quote", ["", "> "])
def test_a_rows_surplus_cells_join_its_last(quote):
    rows = ["| a | b |", "|---|---|", "| 1 | 2 | 3 | 4 |", "5 | 6 | 7"]
    html = to_html("\n".join(quote + row for row in rows))
    assert re.findall("<td>(.*)</td>", html) == ["1", "2 | 3 | 4", "5", "6 | 7"]


@pytest.mark.parametrize(
    "text",
    ["As in [1].\n\n[1]: report.pdf", "Said[^1].\n\n[^1]: Smith", "Sources:\n\n[1]: https://example.com"],
)
def test_footnotes_and_lists_of_sources_stay_in_sight(text):
    assert shown(text) == text.replace("\n\n", "\n")


def test_a_link_may_be_defined_below():
    text = "See [this][Doc].\n\n[doc]: https://example.com"
    assert (links(text), shown(text)) == ([("https://example.com", "this")], "See this.")


def test_tasks_have_boxes():
    assert shown("- [x] done\n- [ ] to do\n\n[x] marks it") == "☑ done\n☐ to do\n\n[x] marks it"


COSTLY = {
    "wide tables": ("|" + "a|" * 250 + "\n|" + "-|" * 250 + "\n" + "a\n" * 250 + "\n") * 13,
    "one long reference": f"[a]: https://example.com/{'x' * 10_000}\n\n" + "[a] ![a] " * 1200,
    "nested quotes": (">" * 30 + " a\n\n") * 400,
    "brackets": "![[" * 300,
    "formulas": "$x$ " * 5000,
    "surplus cells": "|a|\n|-|\n" + "|b" * 50_000,
    "sources": "".join(f"[{number}]: /a\n\n" for number in range(5000)),
    "too long": "word " * 50_000,
}


@pytest.mark.parametrize("text", COSTLY.values(), ids=COSTLY)
def test_the_html_is_bounded(text):
    assert len(to_html(text)) <= 20 * len(text) + 64_000


def test_what_is_too_costly_is_shown_whole_as_text():
    for name in ("wide tables", "one long reference", "too long"):
        assert shown(COSTLY[name] + "<end>") == COSTLY[name] + "<end>"
    assert shown(">" * 200 + " deep").endswith("deep")


def test_a_long_honest_answer_is_rendered():
    table = "| n | square |\n|---|---|\n" + "".join(f"| {n} | **{n * n}** |\n" for n in range(2000))
    assert to_html(table).count("<strong>") == 2000


def test_nested_maths_cannot_overflow_a_small_stack():
    program = r"""
import threading
from agora_agent.markup import to_html

def render():
    for opener in ("{", "\\sqrt ", "x^{", "\\left(", "\\hat ", "\\frac1", "\\sqrt[", "\\bf ",
                   "\\begin{matrix}", "\\text{", "\\mathbf ", "\\color{red}", "\\substack ",
                   "x^", "'", "\\pmod ", "\\not", "}{{"):
        for times in (24, 120, 225, 249, 1000):
            to_html(f"\\({opener * times} x\\) \\({'{' * 23}{opener * times} x{'}' * 23}\\)")
    print("survived")

threading.stack_size(1024 * 1024)
threading.Thread(target=render).start()
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True).stdout == b"survived\n"


class Inert(HTMLParser):
    def handle_starttag(self, tag, attrs):
        assert re.fullmatch(
            r"m[a-z]+|h\d|t(able|head|body|[rhd])|[abips]|[uo]l|li|[bh]r|em|strong|span|pre|code|blockquote"
            r"|su[bp]",
            tag,
        )
        assert tag not in ("meta", "marquee", "map")
        for name, value in attrs:
            assert not name.startswith("on")
            assert name not in ("style", "src", "id", "name")
            assert name != "href" or (
                tag == "a" and not re.match(r"(?i)\s*(javascript|data|vbscript):", value)
            )


PIECES = [
    *"$*_`|[]()<>{}\\\n \"'!&^%-:#~\0\ud800",
    *[
        "$$",
        "\\(",
        "\\)",
        "\\[",
        "\\]",
        "```",
        "html",
        "<script>",
        "<img src=x onerror=a>",
        "](",
        "![",
        "<br>",
        "<sup>",
        "</sup>",
        "]: /",
    ],
    *[
        "javascript:a",
        "JaVa&#x73;cript:a",
        "data:image/png;a",
        "https://a.example/",
        "www.",
        "|-|-|\n",
        "x",
        "2",
    ],
    *["\\text{", "\\href{", "\\color{", "\\label{", "\\eqref{", "\\operatorname{", "\\tag{", "\\hspace{"],
]


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from(["{}", "$${}$$", "\\(\\text{{{}}}\\)", "[a]({})", "![]({})", "```{}"]),
    st.lists(st.sampled_from(PIECES), max_size=12),
)
def test_nothing_in_an_answer_runs_loads_or_styles(frame, pieces):
    Inert().feed(to_html(frame.format("".join(pieces))))
