"""What the app relies on in a store."""

from contextlib import closing
from datetime import timedelta
from io import BytesIO
from typing import TYPE_CHECKING, Any
from unittest import SkipTest, TestCase

from django.utils import timezone

from agora_agent.values import Actor, MessageAttachment

if TYPE_CHECKING:
    from agora_agent.stores import AttachmentStore

_OWNER, _STRANGER = Actor("contract-owner"), Actor("contract-stranger")
_assert = TestCase()


class StoreContract:
    """Mix it into a test class, under unittest or pytest, and give it an empty store for each test.

        class MyStoreTests(StoreContract, django.test.TestCase):
            def make_store(self):
                return MyStore()

    The tests of an optional method that the store lacks are skipped.
    """

    def make_store(self) -> "AttachmentStore":
        raise NotImplementedError

    def test_stage_describes_the_file(self) -> None:
        staged = _stage(self.make_store(), name="报告 (1).txt")
        _assert.assertIsInstance(staged, MessageAttachment)
        _assert.assertEqual((staged.name, staged.content_type), ("报告 (1).txt", "text/plain"))
        _assert.assertRegex(staged.media_id, r"\A[^/\x00]{1,255}\Z")
        _assert.assertTrue(staged.url)

    def test_the_same_file_twice_is_two_files(self) -> None:
        store = self.make_store()
        _assert.assertNotEqual(_stage(store).media_id, _stage(store).media_id)

    def test_resolve_gives_the_uploader_a_url(self) -> None:
        store = self.make_store()
        staged = _stage(store)
        resolved: Any = store.resolve(staged.media_id, _OWNER)
        _assert.assertIsInstance(resolved, MessageAttachment)
        _assert.assertEqual((resolved.media_id, resolved.name), (staged.media_id, staged.name))
        _assert.assertTrue(resolved.url)

    def test_resolve_refuses_another_actor(self) -> None:
        store = self.make_store()
        _assert.assertIsNone(store.resolve(_stage(store).media_id, _STRANGER))

    def test_resolve_answers_none_for_ids_that_a_client_made_up(self) -> None:
        store = self.make_store()
        _stage(store)
        for media_id in ("unknown", "0", "../x", "%", "ü" * 255):
            _assert.assertIsNone(store.resolve(media_id, _OWNER))

    def test_list_is_one_actors_files_newest_first(self) -> None:
        store = self.make_store()
        ids = [_stage(store).media_id for _ in range(3)]
        _stage(store, actor=_STRANGER)
        _needs(store, "list")
        _assert.assertEqual([staged.media_id for staged in store.list(_OWNER)], ids[::-1])
        _assert.assertEqual([staged.media_id for staged in store.list(_OWNER, limit=2)], ids[:0:-1])
        _assert.assertEqual({staged.size_bytes for staged in store.list(_OWNER)}, {len(b"hello")})

    def test_list_stops_strictly_before_the_cutoff(self) -> None:
        store = self.make_store()
        _stage(store)
        _needs(store, "list")
        (staged,) = store.list(_OWNER)
        _assert.assertFalse(list(store.list(_OWNER, staged_before=staged.created_at)))
        _assert.assertTrue(list(store.list(_OWNER, staged_before=timezone.now() + timedelta(minutes=1))))

    def test_delete_removes_one_file_and_can_be_repeated(self) -> None:
        store = self.make_store()
        deleted, kept = _stage(store), _stage(store)
        _needs(store, "delete")
        store.delete(deleted.media_id)
        store.delete(deleted.media_id)
        _assert.assertIsNone(store.resolve(deleted.media_id, _OWNER))
        _assert.assertIsNotNone(store.resolve(kept.media_id, _OWNER))

    def test_open_gives_the_bytes_or_file_not_found(self) -> None:
        store = self.make_store()
        staged = _stage(store)
        _needs(store, "open")
        with closing(store.open(staged.media_id)) as file:
            _assert.assertEqual(file.read(), b"hello")
        _assert.assertRaises(FileNotFoundError, store.open, "unknown")


# The stores are imported on use, so that a settings module can import this package for its scripted model.
def _needs(store: "AttachmentStore", method: str) -> None:
    from agora_agent.stores import AttachmentStore
    from agora_agent.stores.base import methods_beyond

    if method not in methods_beyond(AttachmentStore, store):
        raise SkipTest(f"The store has no `{method}` method.")


def _stage(store: "AttachmentStore", *, actor: Actor = _OWNER, name: str = "note.txt") -> MessageAttachment:
    from agora_agent.stores import Upload

    return store.stage(Upload(actor, name, "text/plain", len(b"hello"), BytesIO(b"hello")))
