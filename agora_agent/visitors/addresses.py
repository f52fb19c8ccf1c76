"""Where a request came from. A visitor can drop a cookie, and cannot so easily move."""

import ipaddress
from typing import Any

from django.utils.crypto import salted_hmac
from rest_framework.settings import api_settings
from rest_framework.throttling import BaseThrottle


def address_of(request: Any) -> str:
    """As a keyed hash, so that neither the database nor the cache holds an address."""
    # Anyone can send X-Forwarded-For, so it counts only once the host has said how many proxies it has.
    if api_settings.NUM_PROXIES is None:
        address = request.META.get("REMOTE_ADDR")
    else:
        address = BaseThrottle().get_ident(request)
    return salted_hmac("agora_agent.address", ascii(_network(str(address))), algorithm="sha256").hexdigest()


def _network(address: str) -> str:
    """One IPv6 subscriber has a whole /64 to pick from."""
    try:
        parsed = ipaddress.IPv6Address(address)
    except ValueError:
        return address
    return str(parsed.ipv4_mapped or ipaddress.IPv6Network((int(parsed), 64), strict=False))
