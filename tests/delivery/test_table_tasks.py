"""Everyday tasks with tables, over HTTP, with a model that makes the calls."""

import io

import pytest
from django.test import Client
from PIL import Image

from agora_agent import documents
from tests.delivery.helpers import PICTURES, Calling
from tests.support import drawn, drawn_office
from tests.support.client import body_of

ORDERS = b"customer,amount\n1,40.10\n2,25\n1,10\n"


@pytest.fixture
def call(host, alice):
    return Calling(host, alice, ACCEPTS=PICTURES)


def made_by(call, person):
    files = person.messages(call.thread)[-1]["attachments"]
    return {file["name"]: body_of(Client().get(file["url"])) for file in files}


def test_a_logs_matching_lines_are_counted_by_hour(call):
    lines = (f"{n // 500:02}:10 {'ERROR' if n % 5 == 0 else 'info'} job {n}\n" for n in range(1200))
    call.attach("".join(lines).encode(), "app.log")

    result = call(
        "query_table",
        sql="SELECT text[:2], count(*) FROM lines WHERE text LIKE '%error%' GROUP BY 1 ORDER BY 1",
    )

    assert "job 1199" in call.model.requests[0].text  # It went whole.
    assert "| 00 | 100 |\n| 01 | 100 |\n| 02 | 40 |" in result


def test_every_mention_is_listed_with_its_file_and_page(call):
    call.attach(
        drawn.pdf([f"Clause {n}\n{'The penalty is due' if n % 3 == 0 else 'Nothing'}" for n in range(1, 8)]),
        "a.pdf",
    )
    call.attach(b"No PENALTY here\n", "b.txt")

    result = call(
        "query_table",
        sql="SELECT file, page FROM lines WHERE text LIKE '%penalty%' OR text LIKE '%page%' ORDER BY ALL",
    )

    assert "| a.pdf | 3 |\n| a.pdf | 6 |\n| b.txt | NULL |\n\n3 rows" in result


def test_files_of_the_thread_are_joined_and_no_others(call, alice):
    call.attach(ORDERS, "orders.csv")
    call.attach(
        drawn_office.excel({"About": [["a"]], "People": [["customer", "region"], [1, "North"]]}), "book.xlsx"
    )
    alice.send("Elsewhere", alice.upload(ORDERS, "other.csv"))

    joined = (
        'SELECT region, sum(amount) FROM "Orders.csv" JOIN "book.xlsx/People" USING (customer) GROUP BY 1'
    )
    assert "| North | 50.1 |" in call("query_table", sql=joined)
    assert "does not exist" in call("query_table", sql='FROM "other.csv"')
    assert '"book.xlsx", "orders.csv"' in call("query_table", sql="FROM data")


def test_a_result_comes_as_a_workbook_and_a_chart(call, alice):
    call.attach(ORDERS, "orders.csv")

    sql = "SELECT customer, sum(amount) AS total FROM data GROUP BY 1 ORDER BY 1"
    assert "totals.xlsx has all 2 rows" in call("query_table", sql=sql, save_as="totals.xlsx", chart="bar")

    files = made_by(call, alice)
    with documents.open(io.BytesIO(files["totals.xlsx"]), name="totals.xlsx") as book:
        assert "| 1 | 50.1 |" in book.text
    assert Image.open(io.BytesIO(files["totals.png"])).format == "PNG"
    assert "| 75.1 |" in call("query_table", sql='SELECT sum(total) FROM "totals.xlsx"')
