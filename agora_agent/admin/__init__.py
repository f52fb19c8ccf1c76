"""Media, threads, traces and usage in Django's admin. The classes can go on a host's own site too."""

from django.contrib import admin
from django.core.signals import request_started

from agora_agent.admin.conversations import ThreadAdmin
from agora_agent.admin.media import MediaAdmin
from agora_agent.admin.traces import TraceAdmin
from agora_agent.admin.usage import UsageAdmin
from agora_agent.admin.users import extend_user_admins
from agora_agent.models import Media, Thread, Trace, Usage

__all__ = ["MediaAdmin", "ThreadAdmin", "TraceAdmin", "UsageAdmin"]

admin.site.register(Media, MediaAdmin)
admin.site.register(Thread, ThreadAdmin)
admin.site.register(Trace, TraceAdmin)
admin.site.register(Usage, UsageAdmin)
request_started.connect(extend_user_admins)
