"""Google Cloud Storage and Azure, through django-storages."""

from collections.abc import Iterator
from datetime import timedelta
from functools import partial
from typing import IO, Any

from storages.utils import safe_join

from agora_agent.stores.backends.base import SPOOL_BYTES, CloudBackend, Listed, adjusted, would_publish


class _PrivateBlobs:
    default_acl: str | None

    def get_object_parameters(self, name: str) -> dict[str, Any]:
        parameters: dict[str, Any] = super().get_object_parameters(name)  # type: ignore[misc]
        is_public = would_publish(parameters.get("acl", self.default_acl))
        return parameters | {"acl": "projectPrivate"} if is_public else parameters


class GoogleBackend(CloudBackend):
    def __init__(self, storage: Any) -> None:
        self.storage = adjusted(
            storage,
            _PrivateBlobs,
            querystring_auth=True,
            max_memory_size=storage.max_memory_size or SPOOL_BYTES,
            # Left unset, the SDK sends 100 MB at a time from memory.
            blob_chunk_size=storage.blob_chunk_size or 4 * SPOOL_BYTES,
        )
        self._unsigned = adjusted(storage, querystring_auth=False)
        self.signs_remotely = bool(getattr(storage, "iam_sign_blob", False))

    def signed_url(self, key: str, *, expires_in: int, content_type: str, disposition: str) -> str | None:
        parameters = {
            "expiration": timedelta(seconds=expires_in),
            "response_type": content_type,
            "response_disposition": disposition,
        }
        sign = partial(self.storage.url, key, parameters=parameters)
        return str(self.call(sign) if self.signs_remotely else sign())

    def public_url(self, key: str) -> str:
        return str(self._unsigned.url(key))

    def _list(self, folder: str) -> Iterator[Listed]:
        prefix = safe_join(self.storage.location, f"{folder}/")
        for blob in self.storage.bucket.list_blobs(prefix=prefix):
            if not blob.name.endswith("/"):
                yield Listed(f"{folder}/{blob.name.removeprefix(prefix)}", blob.size, blob.updated)


class AzureBackend(CloudBackend):
    def __init__(self, storage: Any) -> None:
        super().__init__(storage)
        self._unsigned = adjusted(storage, expiration_secs=None)

    def signed_url(self, key: str, *, expires_in: int, content_type: str, disposition: str) -> str | None:
        if not (self.storage.account_key or self.storage.token_credential):
            return None
        parameters = {"content_type": content_type, "content_disposition": disposition}
        sign = partial(self.storage.url, key, expire=expires_in, parameters=parameters)
        # With a token, it asks for a new key once a week.
        return str(self.call(sign) if self.storage.token_credential else sign())

    def public_url(self, key: str) -> str:
        # Where the host signs in with a SAS token, the SDK appends that token to every URL.
        return str(self._unsigned.url(key)).partition("?")[0]

    def _open(self, key: str) -> IO[bytes]:
        from azure.core.exceptions import ResourceNotFoundError

        try:
            return super()._open(key)
        except ResourceNotFoundError as error:
            # A missing container is a fault of the site, not a missing file.
            if getattr(error, "error_code", None) == "ContainerNotFound":
                raise
            raise FileNotFoundError(key) from None

    def _list(self, folder: str) -> Iterator[Listed]:
        prefix = safe_join(self.storage.location, f"{folder}/")
        for blob in self.storage.client.list_blobs(name_starts_with=prefix, include=["metadata"]):
            # An account with a hierarchical namespace lists its folders as blobs.
            if not (blob.metadata or {}).get("hdi_isfolder"):
                yield Listed(f"{folder}/{blob.name.removeprefix(prefix)}", blob.size, blob.last_modified)
