import pytest

from tests.support import buckets


@pytest.fixture
def s3(host):
    with buckets.S3() as bucket:
        host.bucket(bucket.options)
        yield bucket
