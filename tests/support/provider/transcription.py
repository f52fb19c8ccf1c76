"""OpenAI's `audio/transcriptions`. It hears the beeps of `tests.support.recordings`."""

import email
import math

ROUTE = "/openai/v1/audio/transcriptions"


class Transcriptions:
    def __init__(self):
        # The bytes of each file that was transcribed.
        self.files = []
        self.max_bytes = 25 * 1024 * 1024
        # Once it has transcribed so many, it answers 500.
        self.fails_after = math.inf

    def answer(self, headers, raw):
        """A status and a body."""
        from tests.support.recordings import heard

        form = email.message_from_bytes(b"Content-Type: " + headers[b"content-type"] + b"\r\n\r\n" + raw)
        fields = {
            part.get_param("name", header="content-disposition"): part.get_payload(decode=True)
            for part in form.get_payload()
        }
        data, is_verbose = fields["file"], fields["response_format"] == b"verbose_json"
        if len(raw) > self.max_bytes:
            return 413, {"error": {"message": "Maximum content size limit exceeded."}}
        if len(self.files) >= self.fails_after:
            return 500, {"error": {"message": "The server had an error."}}
        if is_verbose and b"whisper" not in fields["model"]:
            return 400, {"error": {"message": "response_format 'verbose_json' is not compatible."}}
        seconds, words = heard(data) if data.startswith(b"RIFF") else (1, {0: "undecoded"})
        if seconds < 0.1:
            return 400, {"error": {"message": "Audio file is too short."}}
        self.files.append(data)
        segments = [{"start": at, "end": at + 0.5, "text": f" I say {word}."} for at, word in words.items()]
        text = "".join(each["text"] for each in segments).strip()
        body = {"text": text, "usage": {"type": "duration", "seconds": math.ceil(seconds)}}
        return 200, body | (
            {"language": "english", "duration": seconds, "segments": segments} if is_verbose else {}
        )
