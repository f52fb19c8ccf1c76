"""What one request can still carry, and each file's share of its tokens."""

import math
from collections import Counter
from collections.abc import Sequence

from agora_agent.content import MediaKind
from agora_agent.documents.overview import TABLE_TOKENS, TEXT_TOKENS
from agora_agent.llm.providers.limits import Profile

# For text, JSON and headers around the files.
_REQUEST_OVERHEAD = 0.08
# When a message's files do not all fit, the rest is left for what the model reads of them.
_WHOLE_SHARE, _OVERVIEW_SHARE = 0.35, 0.3
MOST_OVERVIEW = TEXT_TOKENS + TABLE_TOKENS


class Capacity:
    """Files ask for it newest first, so the oldest give way."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._all_bytes = int(profile.max_request_bytes * (1 - _REQUEST_OVERHEAD))
        self._urls: Counter[str] = Counter()
        self._left = {
            "images": profile.max_images,
            "documents": profile.max_documents,
            "document_bytes": profile.max_all_documents_bytes,
            "pages": profile.max_pdf_pages,
            "bytes": self._all_bytes,
        }

    def takes_url(self, kind: MediaKind, size: int) -> bool:
        if kind == "file" and size > self._profile.max_url_document_bytes:
            return False
        return self._urls[kind] < self._profile.max_urls.get(kind, math.inf)

    def take(self, kind: MediaKind, size: int, by_url: bool, pages: int = 0) -> bool:
        needs = {"bytes": 0 if by_url else math.ceil(size / 3) * 4}
        if kind == "image":
            needs["images"] = 1
        elif kind == "file":
            needs |= {"documents": 1, "document_bytes": size, "pages": pages}
        if any(amount > self._left[name] for name, amount in needs.items()):
            if kind == "image" and needs["bytes"] <= self._all_bytes:
                # Otherwise a small old picture would be shown while a newer one is not.
                self._left["images"] = 0
            return False
        for name, amount in needs.items():
            self._left[name] -= amount
        self._urls[kind] += by_url
        return True


def share_out(sizes: Sequence[int], room: int) -> list[int]:
    """Each file's tokens: its size if all fit, else the small ones whole and an overview for the others."""
    if sum(sizes) <= room:
        return list(sizes)
    allowances, large = list(sizes), []
    left = max(0, int(room * _WHOLE_SHARE), room * 2 // 3 - MOST_OVERVIEW)
    for index in sorted(range(len(sizes)), key=sizes.__getitem__):
        if sizes[index] <= left:
            left -= sizes[index]
        else:
            large.append(index)
    for index in large:
        share = max(0, int(room * _OVERVIEW_SHARE)) // len(large)
        allowances[index] = min(sizes[index], share, MOST_OVERVIEW)
    return allowances
