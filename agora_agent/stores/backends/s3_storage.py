"""Copies of the host's `S3Storage` that suit this app. Its own instance is left as it is."""

import threading
from collections.abc import Callable
from functools import cache
from typing import Any
from urllib.parse import urlsplit

from botocore.config import Config
from botocore.exceptions import ClientError

from agora_agent.conf import attachment_settings
from agora_agent.stores.backends.base import adjusted, would_publish

_GROUPS = "acs.amazonaws.com/groups/global/"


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


def shared_by_threads(storage: Any, **options: Any) -> Any:
    """One boto3 session. S3Storage makes one per thread, at 200 ms, and ASGI has a thread per request."""
    builder = adjusted(storage, **options)
    signed, unsigned = _once(lambda: builder.connection), _once(lambda: builder.unsigned_connection)

    class OneSession:
        connection = property(lambda self: signed())
        unsigned_connection = property(lambda self: unsigned())

    return adjusted(builder, OneSession, _PrivateObjects)


def link_options(storage: Any) -> dict[str, Any]:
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
