"""Media, threads and traces in Django's admin. The three classes can go on a host's own site too."""

from django.contrib import admin
from django.core.signals import request_started

from agora_agent.admin.media import MediaAdmin
from agora_agent.admin.threads import ThreadAdmin
from agora_agent.admin.traces import TraceAdmin
from agora_agent.admin.users import extend_user_admins
from agora_agent.models import Media, Thread, Trace

__all__ = ["MediaAdmin", "ThreadAdmin", "TraceAdmin"]

admin.site.register(Media, MediaAdmin)
admin.site.register(Thread, ThreadAdmin)
admin.site.register(Trace, TraceAdmin)
request_started.connect(extend_user_admins)
