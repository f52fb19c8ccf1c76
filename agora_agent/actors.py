"""The built-in `ACTOR_RESOLVER`s, and erasing or exporting an actor. A settings module may import this."""

from typing import IO, Any

from agora_agent.values import Actor, ErasureReport, KeptFile

__all__ = ["ErasureReport", "KeptFile", "export_actor", "forget_actor", "session_actor", "user_actor"]


def user_actor(request: Any) -> Actor | None:
    """The user that DRF authenticated. This is the default."""
    user = request.user
    return Actor.of(user) if user is not None and user.is_authenticated else None


def session_actor(request: Any) -> Actor | None:
    """The signed-in user, or else an anonymous actor that lasts as long as the browser's session."""
    from agora_agent.visitors.arrival import visitor_of

    return user_actor(request) or visitor_of(request)


def forget_actor(actor: Actor) -> ErasureReport:
    """Erase an actor's threads, traces and uploads: `forget_actor(Actor.of(user))`.

    A file that something else still references stays, and the report says why. Inside a transaction the
    files go once it commits, so the report is of what will go then.
    """
    from agora_agent.chat.erasure import erase

    return erase(actor)


def export_actor(actor: Actor, file: IO[bytes]) -> None:
    """Write a zip of an actor's threads and files to a binary file, which need not be seekable.

    `index.json` lists them. Raises `AgentError` if the storage fails.
    """
    from agora_agent.chat.export import export

    export(actor, file)


def actors_are_users() -> bool:
    """With a host's own resolver, a user's key may be the id of somebody else's actor."""
    from agora_agent.conf import agent_settings

    return agent_settings().actor_resolver in (user_actor, session_actor)


def actors_of_user(user: Any) -> list[Actor]:
    """Those that are erased with that user."""
    from agora_agent.conf import agent_settings

    if (of_user := agent_settings().actors_of_user) is None:
        return [Actor.of(user)] if actors_are_users() else []
    actors = list(of_user(user))
    if not all(isinstance(actor, Actor) for actor in actors):
        raise TypeError("ACTORS_OF_USER must return agora_agent.Actor objects.")
    return list(dict.fromkeys(actors))
