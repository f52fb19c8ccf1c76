"""Actors as people. Only under a built-in resolver is an actor's id a user's key."""

from collections.abc import Iterable
from contextlib import suppress
from functools import reduce
from operator import or_

from django.contrib.auth import get_user_model
from django.core.exceptions import ValidationError
from django.db.models import Q

from agora_agent._internal.database import icontains
from agora_agent.actors import actors_are_users, actors_of_user
from agora_agent.conf import agent_settings

_MAX_USERS = 200
_MAX_WORDS = 5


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
    if not columns:
        return [words]
    found = users._default_manager.order_by("pk")
    for word in words.split()[:_MAX_WORDS]:
        found = found.filter(reduce(or_, (Q(icontains(column, word)) for column in columns)))
    # First, so that "ann" finds Ann however many Hannahs there are.
    exact = found.filter(reduce(or_, (Q((f"{column}__iexact", words)) for column in columns)))
    matches = {*exact[:_MAX_USERS], *found[:_MAX_USERS]}
    return [words, *(actor.id for user in matches for actor in actors_of_user(user))]
