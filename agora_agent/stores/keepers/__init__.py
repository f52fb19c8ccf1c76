"""How the app talks to the configured store. It is chosen once, so nothing else asks which store it has."""

from agora_agent.stores.base import AttachmentStore
from agora_agent.stores.keepers.base import Found, Keeper, Page
from agora_agent.stores.keepers.host import HostKeeper
from agora_agent.stores.keepers.own import OwnKeeper
from agora_agent.stores.media import MediaStore

__all__ = ["Found", "Keeper", "Page", "keeper_for"]


def keeper_for(store: AttachmentStore) -> Keeper:
    """Work is done in bulk, on the rows, only where that bypasses no host's code."""
    methods = ("stage", "resolve", "list", "delete", "open")
    is_ours = all(getattr(type(store), method, None) is getattr(MediaStore, method) for method in methods)
    return OwnKeeper(store) if is_ours else HostKeeper(store)
