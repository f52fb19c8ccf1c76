import itertools

import pytest

from agora_agent.documents import READABLE_TYPES, check_file, extract
from agora_agent.documents.tables import Table, describe
from agora_agent.documents.tables.querying import query
from agora_agent.documents.tables.results import QueryFile
from agora_agent.errors import AgentError
from tests.documents.helpers import read_back
from tests.documents.tables.conftest import plain


@pytest.fixture
def read(tmp_path):
    """Takes a file as an upload does, by its bytes and name, and gives what a model would get."""
    count = itertools.count()

    def read_file(data, name="file"):
        path = tmp_path / str(next(count))
        path.write_bytes(data)
        checked = check_file(
            path, tmp_path, name=name, declared_type="", allowed=(), convertible=(), readable=READABLE_TYPES
        )
        extraction = extract(path, tmp_path, content_type=checked.content_type, name=name)
        result = read_back(extraction)
        result.overview = describe([Table.from_json(each) for each in result.contents.tables])
        result.rows = lambda sql: plain(
            query([QueryFile(name, extraction.database.path, is_main=True)], sql).rows
        )
        return result

    return read_file


@pytest.fixture
def refusal(read):
    def refuse(data, name="file"):
        with pytest.raises(AgentError) as raised:
            read(data, name)
        return raised.value

    return refuse
