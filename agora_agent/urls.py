"""Mount with `path("agent/", include("agora_agent.urls"))`."""

from django.urls import re_path
from rest_framework.routers import SimpleRouter

from agora_agent.api.attachments import AttachmentViewSet
from agora_agent.api.chat import ChatViewSet, ToolCallViewSet
from agora_agent.api.config import ConfigViewSet, ModelViewSet
from agora_agent.api.protocols.ag_ui import AGUIViewSet
from agora_agent.api.protocols.vercel import VercelViewSet
from agora_agent.api.thread_views import QueuedMessageViewSet, ThreadQueueViewSet, ThreadViewSet
from agora_agent.api.tus.views import TusViewSet
from agora_agent.api.uploads import UploadViewSet

app_name = "agora_agent"

# Accepted with or without, since a redirect would lose a POST's body. As a group, schemas leave it out.
_OPTIONAL_SLASH = "(?:/)?"

_router = SimpleRouter()
_router.trailing_slash = _OPTIONAL_SLASH
_router.register("config", ConfigViewSet, basename="config")
_router.register("models", ModelViewSet, basename="model")
# First, or "uploads" would be taken for a file's id.
_router.register("attachments/uploads", UploadViewSet, basename="upload")
_router.register("attachments", AttachmentViewSet, basename="attachment")
_router.register("chat", ChatViewSet, basename="chat")
_router.register("tool-call", ToolCallViewSet, basename="tool-call")
_router.register("threads", ThreadViewSet, basename="thread")
_router.register("threads", ThreadQueueViewSet, basename="thread-queue")
_router.register("queue", QueuedMessageViewSet, basename="queue")
_router.register("vercel", VercelViewSet, basename="vercel")
_router.register("ag-ui", AGUIViewSet, basename="ag-ui")

_tus_list = TusViewSet.as_view({"post": "create"})
_tus_detail = TusViewSet.as_view({"head": "progress", "patch": "append", "delete": "terminate"})

urlpatterns = [
    *_router.urls,
    re_path(rf"^uploads{_OPTIONAL_SLASH}$", _tus_list, name="tus-list"),
    re_path(rf"^uploads/(?P<media_id>[^/]+){_OPTIONAL_SLASH}$", _tus_detail, name="tus-detail"),
]
