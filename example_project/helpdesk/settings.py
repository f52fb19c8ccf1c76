"""The demo's settings, with tenants.

ACME_API_KEY, GLOBEX_API_KEY  Each tenant's own key for AGORA_MODEL.
HELPDESK_SPANS                Set it to print OpenTelemetry spans. That needs opentelemetry-sdk.
"""

import os

from example_project import settings as demo
from example_project.settings import *  # noqa: F403

# A real site keeps these in a table.
TENANTS = {
    "acme": {"key": os.environ.get("ACME_API_KEY"), "quota": "200000/day"},
    "globex": {"key": os.environ.get("GLOBEX_API_KEY"), "quota": "20000/day"},
}
TENANT_MODEL = demo.AGORA_AGENT["MODEL"]

AGORA_AGENT = {
    "ACTOR_RESOLVER": "example_project.helpdesk.tenants.actor_of_request",
    "ACTORS_OF_USER": "example_project.helpdesk.tenants.actors_of_user",
    "ACCOUNT_OF": "example_project.helpdesk.tenants.tenant_of",
    "MODELS_FOR": "example_project.helpdesk.tenants.models_for",
    "TOKEN_QUOTA": "example_project.helpdesk.tenants.token_quota",
    "FILES": "example_project.helpdesk.library.files_of",
    "CITATIONS": demo.AGORA_AGENT["CITATIONS"],
    "SYSTEM_PROMPT": "You help a customer with their support ticket.",
    "ATTACHMENTS": {"STORAGE": "attachments"},
}

# For the policies. Nothing serves it.
MEDIA_ROOT = demo.DEMO_DIR / "library"
INSTALLED_APPS = [*demo.INSTALLED_APPS, "example_project.helpdesk"]
ROOT_URLCONF = "example_project.helpdesk.urls"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
LOGIN_URL = "sign-in"
if os.environ.get("HELPDESK_SPANS"):
    MIDDLEWARE = ["example_project.helpdesk.spans.span_for_each_request", *demo.MIDDLEWARE]
