"""A user's tenant is their group, and is part of their actor's id."""

from typing import Any

from django.conf import settings

from agora_agent import Actor


def actor_of(user: Any) -> Actor | None:
    tenant = user.groups.filter(name__in=settings.TENANTS).first()
    return tenant and Actor(f"{tenant.name}:{user.pk}")


def actor_of_request(request: Any) -> Actor | None:
    return actor_of(request.user) if request.user.is_authenticated else None


def actors_of_user(user: Any) -> list[Actor]:
    """Of every tenant, since the user may have left one."""
    return [Actor(f"{tenant}:{user.pk}") for tenant in settings.TENANTS]


def tenant_of(actor: Actor) -> str:
    return actor.id.partition(":")[0]


def models_for(actor: Actor) -> dict[str, dict[str, Any]]:
    tenant = tenant_of(actor)
    own = {"API_KEY": settings.TENANTS[tenant]["key"], "LABEL": f"{tenant.title()}'s assistant"}
    return {tenant: settings.TENANT_MODEL | own}


def token_quota(actor: Actor) -> str:
    return settings.TENANTS[tenant_of(actor)]["quota"]
