"""Shows a person what a model is given of their file."""

from django.http import HttpResponse
from django.http.response import HttpResponseBase
from django.utils.http import urlencode
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from agora_agent.api.attachments import require_attachments
from agora_agent.api.base import AgentViewSet
from agora_agent.api.operations import JSON, Reply, operation
from agora_agent.attachments.access import find_file
from agora_agent.errors import not_found
from agora_agent.schemas import requests, responses

_SENT_AS: dict[str, responses.ReadAs] = {
    **dict.fromkeys(("url", "inline"), "file"),
    **dict.fromkeys(("text", "pages"), "text"),
    "overview": "overview",
    "placeholder": "placeholder",
}


class ReadingViewSet(AgentViewSet):
    tag = "attachments"
    lookup_url_kwarg = "media_id"

    def admit(self, request: Request) -> None:
        require_attachments()
        super().admit(request)

    @action(detail=True)
    @operation(
        "get_attachment_reading",
        ["not_found", "model_not_allowed", "model_not_configured"],
        replies={
            200: Reply("The file, or one of its pictures.", {JSON: responses.Reading, "image/*": bytes})
        },
    )
    def reading(self, request: Request, media_id: str, query: requests.ReadingQuery) -> HttpResponseBase:
        """See what a model is given of a file in a new thread."""
        from agora_agent.llm.delivery.standalone import preview

        model, attachment = query.model, find_file(self.actor, media_id)
        file = preview(self.actor, attachment, model)
        pictures = {str(n): part for n, part in enumerate(part for part in file.media if part.is_picture)}
        if asked := query.picture:
            if asked not in pictures:
                raise not_found("picture")
            picture = pictures[asked]
            return HttpResponse(
                attachment.read(picture.rendition),
                picture.content_type,
                headers={"X-Content-Type-Options": "nosniff"},
            )
        address = request.build_absolute_uri(request.path)
        plan = file.plan
        body: responses.Reading = {
            "mediaId": attachment.media.id,
            "name": attachment.media.name,
            "sentAs": _SENT_AS[plan.form],
            "text": "\n\n".join(part if isinstance(part, str) else part.label for part in file.parts),
            "pictures": [
                {"label": part.name, "url": f"{address}?{urlencode({'model': model, 'picture': n})}"}
                for n, part in pictures.items()
            ],
            "notice": {"code": plan.notices[0].code, "reason": plan.reason} if plan.notices else None,
        }
        return Response(body)
