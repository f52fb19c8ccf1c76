import io

from PIL import Image

from agora_agent import DEFAULT_CONTENT_TYPES
from tests.support import drawn, sse


def codes(turn):
    """Each notice's code, by file name."""
    return {notice["name"]: notice["code"] for notice in turn.notices}


def picture(number):
    """A different PNG for each number."""
    return drawn.png(colour=(number, 0, 0))


def upload_pictures(person, numbers):
    return [person.upload(picture(number), f"{number}.png") for number in numbers]


def pictures_in(request):
    """The numbers that `picture` was given."""
    return [opened(part.data).getpixel((0, 0))[0] for part in request.images]


def opened(data):
    image = Image.open(io.BytesIO(data))
    image.load()
    return image


def widen(host, *content_types):
    host.attachments(ALLOWED_CONTENT_TYPES=[*DEFAULT_CONTENT_TYPES, *content_types])


def words(tokens):
    return "abc " * tokens


def frames_of(turn, kind):
    return [frame.data for frame in turn.frames if frame.kind == kind]


def answer_in(person, turn):
    """The thread's last message, once the turn has ended."""
    assert turn.frames
    return person.messages(turn.thread_id)[-1]


def states(answer):
    return [(call["name"], call["state"]) for call in answer["toolCalls"]]


def decide(person, call_id, verdict="approve", **fields):
    """The run that the decision started, read to its end, or None."""
    response = person.post(f"tool-call/{verdict}", {"toolCallId": call_id, **fields})
    assert response.status_code == 200, response.content
    run_id = response.json().get("runId")
    return run_id and list(sse.parse(person.get(f"chat/{run_id}/stream").streaming_content))
