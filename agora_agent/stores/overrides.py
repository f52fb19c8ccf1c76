"""What a host's class brings of its own. Each adapter asks once, when it is made."""

from itertools import takewhile


def methods_beyond(base: type, instance: object) -> set[str]:
    """The methods that its classes put in front of `base`'s. It need not be a subclass."""
    own = takewhile(lambda cls: cls is not base, type(instance).__mro__)
    return {name for cls in own for name in vars(cls) if callable(getattr(type(instance), name, None))}
