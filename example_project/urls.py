from django.apps import apps
from django.contrib import admin
from django.urls import include, path

urlpatterns = [
    path("agent/", include("agora_agent.urls")),
    path("admin/", admin.site.urls),
    path("", include("example_project.pages")),
]

if apps.is_installed("drf_spectacular"):
    from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerView

    urlpatterns += [
        path("schema", SpectacularAPIView.as_view(), name="schema"),
        path("api/", SpectacularSwaggerView.as_view(), name="api"),
    ]
