"""The sites that the browser visits. All have hashed static files and an HttpOnly CSRF cookie."""

import contextlib

from tests.support.site import Site

STRICT_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' {bucket}; "
    "media-src 'self' {bucket}; connect-src 'self' {bucket}; base-uri 'none'; form-action 'none'; "
    "require-trusted-types-for 'script'; trusted-types agora-chat"
)
NONCE_POLICY = "default-src 'self'; script-src 'nonce-NONCE'; style-src 'nonce-NONCE'"
MANIFEST_STORAGE = "django.contrib.staticfiles.storage.ManifestStaticFilesStorage"

_POLICY_MIDDLEWARE = """
    import secrets
    from django.conf import settings
    from django.utils.functional import SimpleLazyObject

    def middleware(get_response):
        def with_policy(request):
            nonce = secrets.token_urlsafe()
            request.csp_nonce = SimpleLazyObject(lambda: nonce)
            response = get_response(request)
            response.setdefault("Content-Security-Policy", settings.POLICY.replace("NONCE", nonce))
            return response
        return with_policy
"""
_URLS = """
    from django.conf import settings
    from django.shortcuts import render
    from django.views.static import serve

    urlpatterns = [
        path("static/<path:path>", serve, {"document_root": settings.STATIC_ROOT}),
        path("favicon.ico", lambda request: HttpResponse(status=204)),
        path("page/<name>", lambda request, name: render(request, f"{name}.html")),
        path("demo/", include("example_project.pages")),
        *urlpatterns,
    ]
"""


def page_with(body):
    head = '<meta name="viewport" content="width=device-width"><title>Chat</title>'
    return f'{{% load agora_agent static %}}<!doctype html><html lang="en">{head}<main>{body}</main></html>'


_FILES = {
    "policy.py": _POLICY_MIDDLEWARE,
    "templates/chat.html": page_with("{% agora_chat %}"),
    "templates/blank.html": page_with(""),
}


@contextlib.contextmanager
def running_site(
    folder,
    agent,
    *,
    policy=None,
    storage=MANIFEST_STORAGE,
    files=None,
    kind="gunicorn",
    settings=None,
    middleware=(),
    **options,
):
    """Yields the server. /page/NAME shows templates/NAME.html, and /demo/ the example project's home page."""
    with Site(
        folder,
        agent,
        settings={
            "CSRF_COOKIE_HTTPONLY": True,
            "POLICY": policy or STRICT_POLICY.format(bucket=""),
            **(settings or {}),
        },
        settings_code=f"""
            import example_project
            STATIC_ROOT = BASE_DIR / "collected"
            STATICFILES_DIRS = [Path(example_project.__path__[0], "static")]
            TEMPLATES[0]["DIRS"].append(Path(example_project.__path__[0], "templates"))
            STORAGES["staticfiles"]["BACKEND"] = {storage!r}
        """,
        middleware=["policy.middleware", *middleware],
        urls=_URLS,
        files=_FILES | (files or {}),
        **options,
    ) as site:
        site.manage("collectstatic", "--noinput", "--ignore=rest_framework")
        yield site.serve(kind)
