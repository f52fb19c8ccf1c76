"""Many small objects in the site's storage, written and listed faster than through Django."""

import http.client
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

from django.core.files.storage import FileSystemStorage, default_storage

from benchmarks.results import require

_WRITERS = 4


def write(keys: Sequence[str]) -> None:
    """Each object holds its own key."""
    if isinstance(default_storage, FileSystemStorage):
        for key in keys:
            path = Path(default_storage.location, key)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(key)
        return
    client, bucket = default_storage.connection.meta.client, default_storage.bucket_name

    def put(share: Sequence[str]) -> None:
        with closing(http.client.HTTPConnection(urlsplit(default_storage.endpoint_url).netloc)) as connection:
            for key in share:
                url = urlsplit(client.generate_presigned_url("put_object", {"Bucket": bucket, "Key": key}))
                connection.request("PUT", f"{url.path}?{url.query}", key.encode())
                response = connection.getresponse()
                answer = response.read()
                require(response.status == 200, f"The bucket refused a seed: {answer!r}")

    with ThreadPoolExecutor(_WRITERS) as writers:
        list(writers.map(put, [keys[first::_WRITERS] for first in range(_WRITERS)]))


def sizes(folder: str) -> dict[str, int]:
    """Of every object under `folder`, by key."""
    if isinstance(default_storage, FileSystemStorage):
        root = Path(default_storage.location)
        files = (path for path in (root / folder).rglob("*") if path.is_file())
        return {str(path.relative_to(root)): path.stat().st_size for path in files}
    return {entry.key: entry.size for entry in default_storage.bucket.objects.filter(Prefix=f"{folder}/")}
