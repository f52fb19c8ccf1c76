"""A thread of ten scans."""

import io
import time

from PIL import Image, ImageDraw

from agora_agent import Actor
from agora_agent.attachments import stage_attachment
from agora_agent.chat import send_message

_ACTOR = Actor("reader")
_A4_AT_150_DPI = (1240, 1754)


def cpu_times(quick: bool) -> list[float]:
    """Milliseconds of CPU for each "thanks", on all threads."""
    thread_id = None
    for number in range(10):
        scan = stage_attachment(_ACTOR, _scan(number, 1 if quick else 10), name=f"scan {number}.pdf")
        thread_id = send_message(
            _ACTOR, "Read this.", thread_id=thread_id, media_ids=[scan.media_id]
        ).thread_id
    spent = []
    for _ in range(1 if quick else 5):
        started = time.process_time()
        send_message(_ACTOR, "thanks", thread_id=thread_id)
        spent.append((time.process_time() - started) * 1000)
    return spent


def _scan(number: int, pages: int) -> bytes:
    page = Image.effect_noise(_A4_AT_150_DPI, 3).point(lambda grey: grey + 110)
    line = f"Letter {number}. The tenant pays the rent on the first working day of each month.\n"
    ImageDraw.Draw(page).multiline_text((120, 120), line * 40, font_size=26, spacing=12)
    page.save(file := io.BytesIO(), "PDF", resolution=150, save_all=True, append_images=[page] * (pages - 1))
    return file.getvalue()
