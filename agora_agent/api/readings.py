"""Shows a person what a model is given of their file."""

from django.http import HttpResponse
from django.http.response import HttpResponseBase
from django.utils.http import urlencode
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from agora_agent.api.attachments import require_attachments
from agora_agent.api.base import AgentViewSet
from agora_agent.attachments.access import find_file
from agora_agent.errors import not_found

_SENT_AS = {"url": "file", "inline": "file", "pages": "text"}


class ReadingViewSet(AgentViewSet):
    lookup_url_kwarg = "media_id"

    def admit(self, request: Request) -> None:
        require_attachments()
        super().admit(request)

    @action(detail=True)
    def reading(self, request: Request, media_id: str) -> HttpResponseBase:
        """The file alone in a new thread. With `picture`, that one of its pictures, counted from 0."""
        from agora_agent.llm.delivery.standalone import Reading

        model = request.query_params.get("model", "")
        reading = Reading(self.actor, find_file(self.actor, media_id), model)
        sent = reading.sent
        pictures = {str(n): part for n, part in enumerate(part for part in sent.natives if part.is_picture)}
        if (asked := request.query_params.get("picture")) is not None:
            if asked not in pictures:
                raise not_found("picture")
            picture = pictures[asked]
            return HttpResponse(
                reading.data_of(picture), picture.content_type, headers={"X-Content-Type-Options": "nosniff"}
            )
        address = request.build_absolute_uri(request.path)
        return Response(
            {
                "mediaId": sent.media.id,
                "name": sent.media.name,
                "sentAs": _SENT_AS.get(sent.form, sent.form),
                "text": "\n\n".join(part if isinstance(part, str) else part.label for part in sent.parts),
                "pictures": [
                    {"label": part.name, "url": f"{address}?{urlencode({'model': model, 'picture': n})}"}
                    for n, part in pictures.items()
                ],
                "notice": vars(sent.shortfall) if sent.shortfall else None,
            }
        )
