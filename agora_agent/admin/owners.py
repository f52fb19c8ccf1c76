"""Actors as people. Only under a built-in resolver is an actor's id a user's key."""

from collections.abc import Iterable
from contextlib import suppress

from django.contrib.auth import get_user_model
from django.core.exceptions import ValidationError
from django.db.models import Q

from agora_agent._internal.database import icontains
from agora_agent.actors import actors_are_users, actors_of_user
from agora_agent.conf import agent_settings

_MOST_USERS = 200
_MOST_WORDS = 5


def user_names(actor_ids: Iterable[str]) -> dict[str, str]:
    """In one query. An id that is no user's is left out."""
    if not actors_are_users():
        return {}
    users = get_user_model()
    keys = []
    for actor_id in set(actor_ids):
        with suppress(ValidationError):
            keys.append(users._meta.pk.clean(actor_id, None))
    return {str(user.pk): user.get_username() for user in users._default_manager.filter(pk__in=keys)}


def actor_ids_named(words: str) -> list[str]:
    """What a search may mean: an actor's id, or part of a user's name or e-mail address."""
    if not (actors_are_users() or agent_settings().actors_of_user):
        return [words]
    users = get_user_model()
    names = {users.USERNAME_FIELD, users.get_email_field_name(), "first_name", "last_name"}
    columns = [
        field.name for field in users._meta.concrete_fields if field.name in names and not field.is_relation
    ]
    found = users._default_manager.order_by("pk")
    for word in words.split()[:_MOST_WORDS]:
        found = found.filter(Q(*(icontains(column, word) for column in columns), _connector=Q.OR))
    # First, so that "ann" finds Ann however many Hannahs there are.
    exact = found.filter(Q(*((f"{column}__iexact", words) for column in columns), _connector=Q.OR))
    matches = {*exact[:_MOST_USERS], *found[:_MOST_USERS]} if columns else ()
    return [words, *(actor.id for user in matches for actor in actors_of_user(user))]
