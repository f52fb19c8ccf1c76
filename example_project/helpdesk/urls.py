from django.contrib import admin
from django.urls import include, path
from django.views.generic import RedirectView

from example_project.helpdesk import views

urlpatterns = [
    path("", views.tickets, name="tickets"),
    path("sign-in", views.sign_in, name="sign-in"),
    path("tickets/<int:pk>", views.ticket, name="ticket"),
    path("tickets/<int:pk>/triage", views.triage, name="triage"),
    path("export", views.export, name="export"),
    path("api/tickets", views.TicketApi.as_view()),
    path("agent/", include("agora_agent.urls")),
    path("admin/login/", RedirectView.as_view(pattern_name="sign-in")),
    path("admin/", admin.site.urls),
]
