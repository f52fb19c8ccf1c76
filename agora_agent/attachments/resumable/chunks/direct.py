"""On S3: one object that the client puts there itself, and can put again until its URL expires."""

from contextlib import ExitStack, closing
from dataclasses import dataclass
from datetime import timedelta
from tempfile import TemporaryFile
from typing import IO, TYPE_CHECKING

from django.utils import timezone

from agora_agent._internal.database import release_connections
from agora_agent.attachments.resumable.chunks.base import Received, bytes_lost, incomplete, placed_keys
from agora_agent.conf import attachment_settings
from agora_agent.errors import AgentError
from agora_agent.stores.pieces import PIECE_TYPE, new_piece

if TYPE_CHECKING:
    from agora_agent.stores.backends.s3 import S3Backend

_BLOCK_BYTES = 1024 * 1024
_LONGEST_SIGNATURE_SECONDS = 7 * 86400


@dataclass(frozen=True)
class SignedPut:
    url: str
    headers: dict[str, str]


class DirectObject(Received):
    backend: "S3Backend"

    def invite(self) -> SignedPut:
        settings = attachment_settings()
        expires_in = min(settings.url_expires_in, settings.upload_expires_in, _LONGEST_SIGNATURE_SECONDS)
        # S3 checks the signature when a PUT starts, however late it ends.
        last_write = timezone.now() + timedelta(seconds=expires_in + settings.upload_expires_in)
        piece = new_piece(self.upload.media, offset=0, writable_until=last_write)
        piece.save()
        return SignedPut(
            *self.backend.signed_put(
                piece.key, size=self.upload.size_bytes, content_type=PIECE_TYPE, expires_in=expires_in
            )
        )

    def whole(self) -> IO[bytes]:
        """A private copy. That is what gets checked and stored, so a later PUT changes nothing."""
        key, size = placed_keys(self.upload.pk).first(), self.upload.size_bytes
        if key is None:
            raise bytes_lost()
        release_connections()
        try:
            source = self.backend.open_as_put(key)
        except FileNotFoundError:
            raise incomplete(self.upload, 0) from None
        with closing(source), ExitStack() as on_failure:
            file = on_failure.enter_context(TemporaryFile())
            while file.tell() <= size and (block := source.read(_BLOCK_BYTES)):
                file.write(block)
            if file.tell() != size:
                raise AgentError(
                    "size_mismatch", f"The file is not of the {size:,} bytes declared. Upload it again."
                )
            on_failure.pop_all()
        return file
