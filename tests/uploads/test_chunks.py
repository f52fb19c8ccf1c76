"""The contract of the chunk seam, on each kind of storage."""

import random
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import partial
from threading import Barrier

import pytest
from django.db import connection, connections
from django.utils import timezone

from agora_agent.models import Media, ResumableUpload, UploadPiece
from tests.support.client import refusal
from tests.uploads.helpers import EVERY_STORAGE, KIB, MIB, Uploader, checksum, keys_in_rows, text

pytestmark = pytest.mark.usefixtures("storage")
DATA = text(100 * KIB)


@EVERY_STORAGE
def test_chunks_of_any_size_make_the_file_and_leave_nothing_else(tus, storage):
    data, offset = text(8 * MIB), 0
    media_id = tus.open(len(data))
    for size in [1, 2, *random.Random(6).sample(range(3, 70_000), 5), len(data)]:
        response = tus.patch(media_id, offset, data[offset : offset + size])
        offset = min(offset + size, len(data))
        assert (response.status_code, response["Upload-Offset"]) == (204, str(offset))
        assert tus.offset(media_id) == offset

    assert tus.stored(media_id) == data
    assert storage.keys() == keys_in_rows() == {Media.objects.get().key}
    assert not UploadPiece.objects.exists()


@pytest.mark.parametrize("ending", [b"", ConnectionResetError()], ids=["end of file", "reset"])
def test_a_chunk_that_is_cut_off_keeps_what_arrived(tus, ending):
    media_id = tus.open(len(DATA))
    tus.stream(media_id, 0, len(DATA), DATA[:70_001], ending)

    assert tus.offset(media_id) == 70_001
    assert refusal(tus.complete(media_id)) == (409, "upload_incomplete")
    tus.patch(media_id, 70_001, DATA[70_001:])
    assert tus.stored(media_id) == DATA


def test_a_chunk_with_a_checksum_is_kept_whole_or_not_at_all(tus):
    media_id = tus.open(len(DATA))
    tus.stream(media_id, 0, len(DATA), DATA[:70_001], headers=checksum(DATA))
    assert tus.offset(media_id) == 0

    response = tus.patch(media_id, 0, DATA, checksum(b"other bytes"))
    assert (*refusal(response), response.reason_phrase) == (460, "checksum_mismatch", "Checksum Mismatch")
    assert tus.offset(media_id) == 0

    assert tus.patch(media_id, 0, DATA, checksum(DATA)).status_code == 204
    assert tus.stored(media_id) == DATA


@pytest.mark.parametrize("offset", [0, 9, 11, 10**17])
def test_a_wrong_offset_changes_nothing(tus, offset):
    media_id = tus.open(20)
    tus.patch(media_id, 0, DATA[:10])

    assert refusal(tus.patch(media_id, offset, b"wrong")) == (409, "offset_mismatch")
    tus.patch(media_id, 10, DATA[10:20])
    assert tus.stored(media_id) == DATA[:20]


def test_bytes_past_the_declared_size_are_refused(tus):
    media_id = tus.open(10)
    assert refusal(tus.patch(media_id, 0, DATA[:11])) == (413, "too_large")
    assert refusal(tus.stream(media_id, 0, None, DATA[:11])) == (413, "too_large")
    assert refusal(tus.stream(media_id, 0, None, DATA[:10], b"!")) == (413, "too_large")
    assert tus.offset(media_id) == 0

    assert tus.stream(media_id, 0, None, DATA[:4], DATA[4:10]).status_code == 204
    for _ in ("before Complete", "after it"):
        assert refusal(tus.patch(media_id, 10, b"!")) == (413, "too_large")
        assert refusal(tus.stream(media_id, 10, None, b"!")) == (413, "too_large")
        assert tus.stored(media_id) == DATA[:10]


@EVERY_STORAGE
def test_a_stalled_chunk_neither_blocks_nor_damages_the_one_that_resumes(tus, storage):
    media_id, other = tus.open(len(DATA)), Uploader(tus.person.twin())

    def resume():
        offset = other.offset(media_id)
        assert other.patch(media_id, offset, DATA[offset:]).status_code == 204

    stalled = tus.stream(media_id, 0, len(DATA), DATA[:500], resume, b"x" * (len(DATA) - 500))

    assert refusal(stalled) == (409, "offset_mismatch")
    assert len(storage.keys()) == 1
    assert tus.stored(media_id) == DATA


def test_a_stalled_chunk_cannot_change_a_completed_file(tus, storage):
    media_id, other = tus.open(len(DATA)), Uploader(tus.person.twin())

    def finish():
        other.patch(media_id, 0, DATA)
        assert other.stored(media_id) == DATA

    assert tus.stream(media_id, 0, 5, finish, b"wrong").status_code == 409
    assert tus.stored(media_id) == DATA
    assert storage.keys() == keys_in_rows()


def test_of_simultaneous_chunks_exactly_one_wins(tus):
    rivals = [text(300 * KIB, seed) for seed in "abcd"]
    media_id, all_started = tus.open(300 * KIB), Barrier(len(rivals), timeout=60)

    def send(data):
        try:
            return (
                Uploader(tus.person.twin()).stream(media_id, 0, len(data), all_started.wait, data).status_code
            )
        finally:
            connections.close_all()

    with ThreadPoolExecutor(len(rivals)) as pool:
        statuses = list(pool.map(send, rivals))

    assert sorted(statuses) == [204, 409, 409, 409]
    assert tus.stored(media_id) == rivals[statuses.index(204)]


def test_dropping_during_a_chunk_leaves_nothing(tus, storage):
    media_id, other = tus.open(len(DATA)), Uploader(tus.person.twin())

    response = tus.stream(media_id, 0, len(DATA), DATA[:500], lambda: other.drop(media_id), DATA[500:])

    assert response.status_code in (409, 410)
    assert tus.head(media_id).status_code == 404
    assert storage.keys() == set()
    assert [model.objects.count() for model in (Media, ResumableUpload, UploadPiece)] == [0, 0, 0]


def test_no_database_connection_is_held_while_waiting_for_the_client(tus):
    data, held = text(7 * MIB), []
    media_id = tus.open(len(data))

    def look():
        held.append(connection.connection is not None)

    tus.stream(media_id, 0, len(data), look, data[:-10], look, data[-10:])
    assert held == [False, False]


@pytest.mark.parametrize("storage", ["disk"], indirect=True)
def test_a_large_chunk_costs_one_query_of_ours_and_still_notices_a_drop(
    tus, storage, django_assert_num_queries
):
    media_id, chunk = tus.open(4 * MIB), text(MIB)
    Media.objects.update(expires_at=timezone.now() + timedelta(days=2))
    assert tus.patch(media_id, 0, chunk).status_code == 204
    # The other is authentication.
    with django_assert_num_queries(2):
        assert tus.patch(media_id, MIB, chunk).status_code == 204
    drop = partial(Uploader(tus.person.twin()).drop, media_id)
    assert refusal(tus.stream(media_id, 2 * MIB, MIB + 1, chunk, drop, b"a")) == (410, "gone")
