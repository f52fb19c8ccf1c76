"""How the app talks to the configured store. It is chosen once, so nothing else asks which store it has."""

from agora_agent.stores.base import AttachmentStore
from agora_agent.stores.keepers.base import Found, Keeper, Page
from agora_agent.stores.keepers.host import HostKeeper
from agora_agent.stores.keepers.own import OwnKeeper
from agora_agent.stores.media import MediaStore
from agora_agent.stores.overrides import methods_beyond

__all__ = ["Found", "Keeper", "Page", "keeper_for"]


def keeper_for(store: AttachmentStore) -> Keeper:
    """Work is done in bulk, on the rows, only where that bypasses no host's code."""
    replaced = methods_beyond(MediaStore, store) & {"stage", "resolve", "list", "delete", "open"}
    return OwnKeeper(store) if isinstance(store, MediaStore) and not replaced else HostKeeper(store)
