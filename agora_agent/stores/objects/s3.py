"""S3 and its lookalikes, through django-storages."""

import copy
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cache
from logging import getLogger
from typing import IO, Any, cast

from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from storages.backends.s3 import S3Storage

from agora_agent._internal.redaction import describe
from agora_agent.models.media import database_time
from agora_agent.stores.objects.base import Objects

logger = getLogger("agora_agent")

_KEYS_PER_DELETE = 1000
_PARTS_IN_MEMORY = 2
_ENCRYPTION_HEADERS = {
    "ServerSideEncryption": "x-amz-server-side-encryption",
    "SSEKMSKeyId": "x-amz-server-side-encryption-aws-kms-key-id",
}
# boto3's own defaults keep a request waiting for minutes when the bucket is down.
_QUICK_TO_FAIL = Config(
    connect_timeout=5,
    read_timeout=30,
    retries={"mode": "standard", "total_max_attempts": 3},
    max_pool_connections=32,
)


class _OneConnection:
    """In place of S3Storage's thread-local. A burst of first requests waits for one to be built."""

    def __init__(self, build: Callable[[], Any]) -> None:
        self._build, self._lock = cache(build), threading.Lock()

    @property
    def connection(self) -> Any:
        with self._lock:
            return self._build()


def _shared_by_threads(storage: Any, **overrides: Any) -> Any:
    """A private copy of the storage with one boto3 session.

    S3Storage makes one per thread, at 200 ms each, and ASGI gives every request a new thread.
    """
    shared = copy.copy(storage)
    vars(shared).update(overrides)
    # A copy of an S3Storage starts with no connections.
    builder = copy.copy(shared)
    shared._connections = _OneConnection(lambda: builder.connection)
    shared._unsigned_connections = _OneConnection(lambda: builder.unsigned_connection)
    return shared


def _status_of(error: Exception) -> int | None:
    return error.response["ResponseMetadata"]["HTTPStatusCode"] if isinstance(error, ClientError) else None


class S3Objects(Objects):
    storage: Any

    def __init__(self, storage: Any) -> None:
        config = _QUICK_TO_FAIL.merge(storage.client_config)
        # Left unset, boto3 presigns with SigV2, which newer regions and R2 refuse.
        config = config.merge(Config(signature_version=config.signature_version or "s3v4"))
        # With a custom domain or without querystring_auth, `url()` would not sign at all.
        domain = storage.custom_domain if storage.cloudfront_signer else None
        self.storage = _shared_by_threads(
            storage, client_config=config, querystring_auth=True, custom_domain=domain
        )
        # By default boto3 holds ten parts of a large file in memory, 80 MB for each request.
        self.storage.transfer_config = transfers = copy.copy(storage.transfer_config)
        transfers.max_in_memory_upload_chunks = min(transfers.max_in_memory_upload_chunks, _PARTS_IN_MEMORY)
        self._unsigned = _shared_by_threads(storage, querystring_auth=False)

    @property
    def client(self) -> Any:
        return self.storage.connection.meta.client

    def bucket_key(self, key: str) -> str:
        return str(self.storage._normalize_name(key))

    def open(self, key: str) -> IO[bytes]:
        storage = self.storage
        if (
            storage.gzip
            or storage.object_parameters.get("SSECustomerKey")
            or type(storage)._open is not S3Storage._open
        ):
            return super().open(key)
        # S3File downloads the whole object before the first read.
        return self.open_as_put(key)

    def open_as_put(self, key: str) -> IO[bytes]:
        """The object's own bytes, with none of the storage's decoding."""
        try:
            found = self.client.get_object(Bucket=self.storage.bucket_name, Key=self.bucket_key(key))
        except self.client.exceptions.NoSuchKey:
            raise FileNotFoundError(key) from None
        return cast(IO[bytes], found["Body"])

    def delete(self, keys: Sequence[str]) -> set[str]:
        if len(keys) == 1 or type(self.storage).delete is not S3Storage.delete:
            return super().delete(keys)
        failed: set[str] = set()
        for start in range(0, len(keys), _KEYS_PER_DELETE):
            failed |= self._delete_together(keys[start : start + _KEYS_PER_DELETE])
        return failed

    def _delete_together(self, keys: Sequence[str]) -> set[str]:
        by_bucket_key = {self.bucket_key(key): key for key in keys}
        try:
            answer = self.client.delete_objects(
                Bucket=self.storage.bucket_name,
                Delete={"Objects": [{"Key": key} for key in by_bucket_key], "Quiet": True},
            )
        except (BotoCoreError, ClientError) as error:
            if _status_of(error) in (400, 501):
                # Some lookalikes lack the call, or refuse the checksum that boto3 puts on it.
                return super().delete(keys)
            logger.error("Could not delete %d objects from storage: %s", len(keys), describe(error))
            return set(keys)
        refused = [entry for entry in answer.get("Errors", []) if entry.get("Code") != "NoSuchKey"]
        for entry in refused:
            logger.error("Could not delete %s from storage: %s", entry["Key"], entry.get("Code"))
        return {by_bucket_key[entry["Key"]] for entry in refused}

    def abort_writes(self, keys: Sequence[str]) -> set[str]:
        for index, key in enumerate(keys):
            try:
                self._abort_multipart_uploads(self.bucket_key(key))
            except (BotoCoreError, ClientError) as error:
                logger.error("Could not abort the multipart uploads of %s: %s", key, describe(error))
                # Where the bucket does not allow it, trying again would keep the row for ever.
                if _status_of(error) not in (403, 501):
                    return set(keys[index:])
        return set()

    def _abort_multipart_uploads(self, bucket_key: str) -> None:
        bucket = self.storage.bucket_name
        for started in self.client.list_multipart_uploads(Bucket=bucket, Prefix=bucket_key).get(
            "Uploads", []
        ):
            with suppress(self.client.exceptions.NoSuchUpload):
                self.client.abort_multipart_upload(
                    Bucket=bucket, Key=started["Key"], UploadId=started["UploadId"]
                )

    def signed_put(
        self, key: str, *, size: int, content_type: str, expires_in: int
    ) -> tuple[str, dict[str, str]]:
        """A URL that takes exactly `size` bytes, and the other headers that its signature covers."""
        bucket_key = self.bucket_key(key)
        configured = self.storage.get_object_parameters(bucket_key)
        # A bucket's policy may refuse a PUT without these.
        encryption = {name: configured[name] for name in _ENCRYPTION_HEADERS if name in configured}
        target = {"Bucket": self.storage.bucket_name, "Key": bucket_key}
        url = self.client.generate_presigned_url(
            "put_object",
            Params=target | encryption | {"ContentLength": size, "ContentType": content_type},
            ExpiresIn=expires_in,
        )
        headers = {_ENCRYPTION_HEADERS[name]: value for name, value in encryption.items()}
        return url, {"Content-Type": content_type, **headers}

    def signed_url(self, key: str, *, expires_in: int, content_type: str, disposition: str) -> str | None:
        if self.storage.custom_domain:
            parameters = {"response-content-type": content_type, "response-content-disposition": disposition}
        else:
            parameters = {"ResponseContentType": content_type, "ResponseContentDisposition": disposition}
        return str(self.storage.url(key, parameters=parameters, expire=expires_in))

    def public_url(self, key: str) -> str:
        return str(self._unsigned.url(key))

    def older_than(self, folder: str, cutoff: datetime) -> Iterator[tuple[str, int]]:
        prefix = self.bucket_key(f"{folder}/")
        for page in self.client.get_paginator("list_objects_v2").paginate(
            Bucket=self.storage.bucket_name, Prefix=prefix
        ):
            for entry in page.get("Contents", []):
                if database_time(entry["LastModified"]) < cutoff and not entry["Key"].endswith("/"):
                    yield f"{folder}/{entry['Key'].removeprefix(prefix)}", entry["Size"]
