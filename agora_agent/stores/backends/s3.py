"""S3 and its lookalikes, through copies of the host's `S3Storage`. Its own instance is left as it is."""

import copy
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from io import BufferedIOBase
from typing import IO, Any, cast
from urllib.parse import urlsplit

from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from storages.backends.s3 import S3Storage

from agora_agent._internal.logs import logger
from agora_agent._internal.workarounds import s3_object_key
from agora_agent.conf import attachment_settings
from agora_agent.stores.backends.base import SPOOL_BYTES, CloudBackend, Listed, adjusted, would_publish
from agora_agent.stores.base import methods_beyond
from agora_agent.stores.deadlines import StorageTimeout

_FAILURES = (BotoCoreError, ClientError, StorageTimeout)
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
_GROUPS = "acs.amazonaws.com/groups/global/"


def _status_of(error: Exception) -> int | None:
    return error.response["ResponseMetadata"]["HTTPStatusCode"] if isinstance(error, ClientError) else None


class _Download(BufferedIOBase):
    """An object as it arrives. A read after a seek asks for the rest from there."""

    def __init__(self, get: Callable[..., Any]) -> None:
        self._body: Any = None
        found = get()
        self._get, self._body, self._size = get, found["Body"], found["ContentLength"]
        self._position = self._body_position = 0

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def read(self, size: int | None = None) -> bytes:
        if self._position >= self._size:
            return b""
        if self._position != self._body_position:
            self._body.close()
            self._body = self._get(Range=f"bytes={self._position}-")["Body"]
        data: bytes = self._body.read(size)
        self._position = self._body_position = self._position + len(data)
        return data

    def close(self) -> None:
        if self._body is not None:
            self._body.close()
        super().close()


class S3Backend(CloudBackend):
    def __init__(self, storage: Any) -> None:
        config = _QUICK_TO_FAIL.merge(storage.client_config)
        # Left unset, boto3 presigns with SigV2, which newer regions and R2 refuse.
        config = config.merge(Config(signature_version=config.signature_version or "s3v4"))
        # By default boto3 holds ten parts of a large file in memory, 80 MB for each request.
        transfers = copy.copy(storage.transfer_config)
        transfers.max_in_memory_upload_chunks = min(transfers.max_in_memory_upload_chunks, _PARTS_IN_MEMORY)
        ours = adjusted(
            storage,
            client_config=config,
            transfer_config=transfers,
            max_memory_size=storage.max_memory_size or SPOOL_BYTES,
            # With a custom domain or without querystring_auth, `url()` would not sign at all.
            querystring_auth=True,
            custom_domain=storage.custom_domain if storage.cloudfront_signer else None,
        )
        self.storage = _shared_by_threads(ours)
        # The bucket is asked directly only where that bypasses no host's code.
        self._hosts_methods = methods_beyond(S3Storage, storage)
        # Not under a lock: requests must not queue behind a bucket that hangs.
        options = cache(lambda: self.call(partial(_link_options, self.storage)))
        self._signer = cache(lambda: _shared_by_threads(ours, **options()) if options() else self.storage)
        self._unsigned = cache(
            lambda: _shared_by_threads(
                storage, querystring_auth=False, **({} if storage.custom_domain else options())
            )
        )

    @property
    def client(self) -> Any:
        return self.storage.connection.meta.client

    def bucket_key(self, key: str) -> str:
        return s3_object_key(self.storage, key)

    def open_as_put(self, key: str) -> IO[bytes]:
        """The object's own bytes, with none of the storage's decoding."""
        return self._opened(partial(self._download, key), 0)

    def _open(self, key: str) -> IO[bytes]:
        if self.storage.gzip or self._hosts_methods & {"open", "_open"}:
            return super()._open(key)
        # S3File downloads the whole object before the first read.
        return self._download(key, **self._customer_key(key))

    def _download(self, key: str, **parameters: Any) -> IO[bytes]:
        target = {"Bucket": self.storage.bucket_name, "Key": self.bucket_key(key)}
        try:
            return cast(IO[bytes], _Download(partial(self.client.get_object, **target, **parameters)))
        except self.client.exceptions.NoSuchKey:
            raise FileNotFoundError(key) from None

    def _customer_key(self, key: str) -> dict[str, Any]:
        """With SSE-C each read must send the key in headers, which no link can."""
        configured = self.storage.get_object_parameters(self.bucket_key(key))
        return {name: value for name, value in configured.items() if name.startswith("SSECustomer")}

    def version(self, key: str) -> str:
        """One request. S3's times are in whole seconds, so they can miss a change."""
        target = {"Bucket": self.storage.bucket_name, "Key": self.bucket_key(key), **self._customer_key(key)}
        try:
            return str(self.call(partial(self.client.head_object, **target))["ETag"])
        except ClientError as error:
            if _status_of(error) == 404:
                raise FileNotFoundError(key) from None
            raise

    def delete(self, keys: Sequence[str]) -> set[str]:
        if len(keys) == 1 or "delete" in self._hosts_methods:
            return super().delete(keys)
        failed: set[str] = set()
        for start in range(0, len(keys), _KEYS_PER_DELETE):
            failed |= self._delete_together(keys[start : start + _KEYS_PER_DELETE])
        return failed

    def _delete_together(self, keys: Sequence[str]) -> set[str]:
        by_bucket_key = {self.bucket_key(key): key for key in keys}
        try:
            doomed = {"Objects": [{"Key": key} for key in by_bucket_key], "Quiet": True}
            answer = self.call(
                lambda: self.client.delete_objects(Bucket=self.storage.bucket_name, Delete=doomed)
            )
        except _FAILURES as error:
            if _status_of(error) in (400, 501):
                # Some lookalikes lack the call, or refuse the checksum that boto3 puts on it.
                return super().delete(keys)
            logger.error("Could not delete %d objects from storage: %s", len(keys), error)
            return set(keys)
        refused = [entry for entry in answer.get("Errors", []) if entry.get("Code") != "NoSuchKey"]
        for entry in refused:
            logger.error("Could not delete %s from storage: %s", entry["Key"], entry.get("Code"))
        return {by_bucket_key[entry["Key"]] for entry in refused}

    def abort_writes(self, keys: Sequence[str]) -> set[str]:
        for index, key in enumerate(keys):
            try:
                self.call(partial(self._abort_multipart_uploads, self.bucket_key(key)))
            except _FAILURES as error:
                logger.error("Could not abort the multipart uploads of %s: %s", key, error)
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
        url = self._signer().connection.meta.client.generate_presigned_url(
            "put_object",
            Params=target | encryption | {"ContentLength": size, "ContentType": content_type},
            ExpiresIn=expires_in,
        )
        headers = {_ENCRYPTION_HEADERS[name]: value for name, value in encryption.items()}
        return url, {"Content-Type": content_type, **headers}

    def signed_url(self, key: str, *, expires_in: int, content_type: str, disposition: str) -> str | None:
        if self._customer_key(key):
            return None
        if self.storage.custom_domain:
            parameters = {"response-content-type": content_type, "response-content-disposition": disposition}
            return str(self.storage.url(key, parameters=parameters, expire=expires_in))
        parameters = {"ResponseContentType": content_type, "ResponseContentDisposition": disposition}
        return str(self._signer().url(key, parameters=parameters, expire=expires_in))

    def public_url(self, key: str) -> str | None:
        return None if self._customer_key(key) else str(self._unsigned().url(key))

    def _list(self, folder: str) -> Iterator[Listed]:
        prefix = self.bucket_key(f"{folder}/")
        for page in self.client.get_paginator("list_objects_v2").paginate(
            Bucket=self.storage.bucket_name, Prefix=prefix
        ):
            for entry in page.get("Contents", []):
                if not entry["Key"].endswith("/"):
                    key = f"{folder}/{entry['Key'].removeprefix(prefix)}"
                    yield Listed(key, entry["Size"], entry["LastModified"])


def _once(build: Callable[[], Any]) -> Callable[[], Any]:
    """A burst of first requests waits for one to be built."""
    remembered, lock = cache(build), threading.Lock()

    def built() -> Any:
        with lock:
            return remembered()

    return built


class _PrivateObjects:
    default_acl: str | None

    def get_object_parameters(self, name: str) -> dict[str, Any]:
        parameters: dict[str, Any] = super().get_object_parameters(name)  # type: ignore[misc]
        if would_publish(parameters.get("ACL", self.default_acl)):
            parameters = parameters | {"ACL": "private"}
        to_all = [name for name, value in parameters.items() if name.startswith("Grant") and _GROUPS in value]
        if to_all and attachment_settings().visibility == "private":
            parameters = {name: value for name, value in parameters.items() if name not in to_all}
        return parameters


def _shared_by_threads(storage: Any, **options: Any) -> Any:
    """One boto3 session. S3Storage makes one per thread, at 200 ms, and ASGI has a thread per request."""
    builder = adjusted(storage, **options)
    signed, unsigned = _once(lambda: builder.connection), _once(lambda: builder.unsigned_connection)

    class OneSession:
        connection = property(lambda self: signed())
        unsigned_connection = property(lambda self: unsigned())

    return adjusted(builder, OneSession, _PrivateObjects)


def _link_options(storage: Any) -> dict[str, Any]:
    """What links need to reach Amazon's buckets: unlike boto3, a browser cannot sign again."""
    if storage.endpoint_url:
        return {}
    client = storage.connection.meta.client
    options = {"region_name": storage.region_name or _region_of(client, storage.bucket_name)}
    is_amazon = ".amazonaws." in (urlsplit(client.meta.endpoint_url).hostname or "")
    s3 = storage.client_config.s3 or {}
    if is_amazon and s3.get("addressing_style") in (None, "auto"):
        # Otherwise boto3 presigns for the global host, which regions opened since 2019 refuse.
        regional = Config(s3=s3 | {"addressing_style": "virtual"})
        options["client_config"] = storage.client_config.merge(regional)
    return options


def _region_of(client: Any, bucket: str) -> str:
    try:
        answer = client.head_bucket(Bucket=bucket)
    except ClientError as error:
        # A refusal names the region too.
        answer = error.response
        if answer["ResponseMetadata"]["HTTPStatusCode"] >= 500:
            raise
    return str(answer["ResponseMetadata"]["HTTPHeaders"].get("x-amz-bucket-region", client.meta.region_name))
