"""The clouds' real SDKs, against servers on loopback."""

import base64
import gc
import json
import threading
from datetime import timedelta
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import storages
from django.utils import timezone
from google.auth.credentials import AnonymousCredentials
from google.auth.transport import requests as google_requests
from google.oauth2.credentials import Credentials
from storages.backends.s3 import S3Storage

from agora_agent.attachments import attachment_text, open_attachment, resolve_attachments, sweep_attachments
from agora_agent.errors import AgentError
from agora_agent.models import Media
from agora_agent.stores.backends import backend_for
from tests.support import buckets, drawn
from tests.support.client import body_of

# django-storages calls it.
pytestmark = pytest.mark.filterwarnings("ignore:datetime.datetime.utcnow:DeprecationWarning")
GOOGLE = "storages.backends.gcloud.GoogleCloudStorage"


@pytest.fixture
def google(host, monkeypatch):
    with buckets.Google() as bucket:
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", bucket.url)
        bucket.options = {"bucket_name": "files", "project_id": "test", "credentials": AnonymousCredentials()}
        host.storage(GOOGLE, **bucket.options, location="site")
        yield bucket


@pytest.fixture
def azure(host):
    with buckets.Azure() as bucket:
        host.storage("storages.backends.azure_storage.AzureStorage", **bucket.options, location="site")
        yield bucket


# django-storages leaves its spool to the collector when a download fails.
@pytest.mark.filterwarnings("ignore:Unclosed file <tempfile.SpooledTemporaryFile:ResourceWarning")
@pytest.mark.parametrize("cloud", ["azure", "google"])
def test_a_file_is_stored_read_and_told_from_orphans(alice, request, cloud):
    bucket = request.getfixturevalue(cloud)
    media_id = alice.upload(drawn.pdf(["Hello"]), "a.pdf")
    assert "Hello" in attachment_text(alice.actor, media_id)
    kept = {*bucket.objects, "site/agent-attachments-2/neighbour"}
    bucket.objects |= {
        "site/agent-attachments/ab/lost.txt": b"lost",
        "site/agent-attachments-2/neighbour": b"1",
    }
    report = sweep_attachments(older_than=timezone.now() - timedelta(days=1), orphans=True)
    assert (report.deleted, report.bytes, set(bucket.objects), len(kept)) == (1, 4, kept, 3)
    bucket.objects.clear()
    with pytest.raises(AgentError, match="no longer in storage"):
        open_attachment(alice.actor, media_id)
    gc.collect()


def test_google_signs_a_threads_links_together(host, alice, google, monkeypatch):
    ids = [alice.upload(b"Hello", "a.txt") for _ in range(4)]
    together = threading.Barrier(len(ids), timeout=30)

    def sign_blob(self, url, **request):
        assert url.endswith(":signBlob") or ":signBlob?" in url
        together.wait()
        return SimpleNamespace(status=200, data=json.dumps({"signedBlob": "c2lnbmVk"}).encode())

    # The SDK has no setting for this service's address.
    monkeypatch.setattr(google_requests.Request, "__call__", sign_blob)
    through_iam = {"credentials": Credentials("token"), "iam_sign_blob": True, "sa_email": "a@example.test"}
    host.storage(GOOGLE, **google.options | through_iam)
    links = [file.url for file in resolve_attachments(alice.actor, ids)]
    assert all(link.endswith(f"X-Goog-Signature={b'signed'.hex()}") for link in links)


@pytest.mark.parametrize(
    "option", [{"default_acl": "publicRead"}, {"object_parameters": {"acl": "publicRead"}}]
)
def test_google_gets_a_private_acl_in_place_of_a_public_one(host, alice, google, option):
    host.storage(GOOGLE, **google.options | option)
    url = alice.try_upload(b"Hello", "a.txt").json()["url"]
    assert [asked.query["predefinedAcl"] for asked in google.asked if asked.method == "POST"] == [
        "projectPrivate"
    ]
    assert "signature=" in url


@pytest.mark.parametrize(
    ("option", "visibility", "acl"),
    [
        ({"default_acl": "public-read"}, "private", "private"),
        ({"object_parameters": {"ACL": "authenticated-read"}}, "private", "private"),
        (
            {"object_parameters": {"GrantRead": "uri=http://acs.amazonaws.com/groups/global/AllUsers"}},
            "private",
            None,
        ),
        ({"default_acl": "bucket-owner-full-control"}, "private", "bucket-owner-full-control"),
        ({}, "private", None),
        ({"default_acl": "public-read"}, "public", "public-read"),
    ],
)
def test_s3_gets_no_public_acl_for_a_private_file(host, alice, s3, option, visibility, acl):
    host.bucket(s3.options, **option)
    host.attachments(VISIBILITY=visibility)
    attachment_text(alice.actor, alice.upload(drawn.pdf(["Hello"]), "a.pdf"))
    puts = [asked.headers for asked in s3.asked if asked.method == "PUT"]
    assert [(put["x-amz-acl"], put["x-amz-grant-read"]) for put in puts] == [(acl, None)] * 2
    assert storages["default"].default_acl == option.get("default_acl")


def region_of(url):
    return parse_qs(urlsplit(url).query)["X-Amz-Credential"][0].split("/")[2]


@pytest.mark.parametrize(
    ("bucket", "address"),
    [("files", "files.s3.eu-north-1.amazonaws.com/"), ("my.files", "s3.eu-north-1.amazonaws.com/my.files/")],
)
def test_an_s3_link_names_its_regions_host(host, alice, bucket, address):
    """Signing makes no request, so a local upload can stand for one in the bucket."""
    media_id = alice.upload()
    host.bucket({"bucket_name": bucket, "region_name": "eu-north-1"})
    (file,) = resolve_attachments(alice.actor, [media_id])
    assert (file.url.startswith(f"https://{address}"), region_of(file.url)) == (True, "eu-north-1")
    host.attachments(VISIBILITY="public")
    assert resolve_attachments(alice.actor, [media_id])[0].url.startswith(f"https://{address}")


def test_with_no_region_named_the_bucket_is_asked_once(host, alice, s3, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", s3.url)
    host.bucket({"bucket_name": "files"})
    links = [alice.try_upload(b"Hello", "a.txt").json()["url"] for _ in range(2)]
    assert [(link.startswith(s3.url), region_of(link)) for link in links] == [(True, "eu-north-1")] * 2
    assert [asked.path for asked in s3.asked if asked.method == "HEAD"] == ["/files"]


def test_files_under_a_customers_key_are_streamed(host, alice, s3):
    host.bucket(s3.options, object_parameters={"SSECustomerAlgorithm": "AES256", "SSECustomerKey": "k" * 32})
    url = alice.try_upload(b"Hello there", "a.txt").json()["url"]
    assert url.startswith("http://testserver/")
    assert body_of(alice.client.get(url)) == b"Hello there"
    assert body_of(alice.client.get(url, headers={"Range": "bytes=6-"})) == b"there"
    keys = {asked.headers["x-amz-server-side-encryption-customer-key"] for asked in s3.asked}
    assert keys == {base64.b64encode(b"k" * 32).decode()}


def test_a_file_in_a_bucket_reads_like_any_other(alice, s3):
    with open_attachment(alice.actor, alice.upload(b"one\ntwo\n" * 50_000, "a.txt")) as file:
        assert (file.readline(), len(list(file))) == (b"one\n", 99_999)
        assert (file.seek(4), file.read(3), len(file.read())) == (4, b"two", 399_993)


def test_threads_share_one_s3_session_and_keys_follow_the_storages_location(host, alice, s3):
    """Both rest on how django-storages is built."""
    host.bucket(s3.options, location="site")
    alice.upload(b"Hello", "a.txt")
    objects, clients = backend_for("default"), []
    other = threading.Thread(target=lambda: clients.append(objects.storage.bucket.meta.client))
    other.start()
    other.join()
    assert clients == [objects.client]
    assert list(s3.objects) == [objects.bucket_key(Media.objects.get().key)]


class Scrambling(S3Storage):
    def save(self, name, content, max_length=None):
        return super().save(name, ContentFile(content.read()[::-1]), max_length)

    def open(self, name, mode="rb"):
        with super().open(name, mode) as file:
            return ContentFile(file.read()[::-1])


def test_a_storage_that_decodes_in_its_own_open_is_read_through_it(host, alice, s3):
    host.storage(f"{__name__}.Scrambling", **host.settings.STORAGES["default"]["OPTIONS"])
    assert attachment_text(alice.actor, alice.upload(b"Hello", "a.txt")) == "Hello"
