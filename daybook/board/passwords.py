"""The board's two passwords, and the limit on guessing them."""

import hmac
import math
import time
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from itertools import takewhile
from typing import NamedTuple

from aiohttp import web

from daybook.errors import ConfigError
from daybook.secrets import lookup

GUESSES = 10  # different wrong passwords that one address may try in a period
SHARED_GUESSES = 50  # the same, for all that come through one proxy which is not known to tell the truth
_PERIOD = 60  # seconds
_REMEMBERED = 10_000  # wrong passwords, of all addresses together


class Password(NamedTuple):
    text: str
    read_only: bool


class _Guess(NamedTuple):
    at: float
    client: str  # as its address claims


class Passwords:
    def __init__(self) -> None:
        full, reading = lookup("DAYBOOK_BOARD_PASSWORD"), lookup("DAYBOOK_BOARD_READ_ONLY_PASSWORD")
        if full and full == reading:
            raise ConfigError("DAYBOOK_BOARD_READ_ONLY_PASSWORD is the same as DAYBOOK_BOARD_PASSWORD. Change one")
        self.all = [Password(text, read_only) for text, read_only in ((full, False), (reading, True)) if text]
        proxies = (lookup("DAYBOOK_BOARD_PROXIES") or "").replace(",", " ").split()
        try:
            self._proxies = [ip_network(proxy) for proxy in proxies]
        except ValueError:
            raise ConfigError("Write DAYBOOK_BOARD_PROXIES as addresses or networks: 127.0.0.1, 10.0.0.0/8") from None
        self._first_tried: dict[tuple[str, bytes], _Guess] = {}  # by address and wrong password, oldest first

    def match(self, request: web.Request, given: str, *, knew: Password | None = None) -> Password | None:
        """Repeating a wrong password is no new guess, so a program with an old one gets in nobody's way.

        A browser that `knew` a password does not go by its address, which a stranger may share or claim. All such
        browsers count as one, or whoever has the read-only password could make as many as they like.
        """
        address, client = (f"knew {knew.read_only}", "") if knew else self._origin(request)
        digest, now = _digest(given.strip()), time.monotonic()
        if (address, digest) in self._first_tried:
            return None
        recent = takewhile(lambda item: item[1].at > now - _PERIOD, reversed(self._first_tried.items()))
        shared = [guess for (by, _), guess in recent if by == address]
        own = [guess for guess in shared if guess.client == client]
        for guesses, limit in ((own, GUESSES), (shared, SHARED_GUESSES)):
            if len(guesses) >= limit:  # even for the right one, or the reply would give it away
                raise web.HTTPTooManyRequests(
                    text="Too many wrong passwords have come from your address. Try again in a minute",
                    headers={"Retry-After": str(math.ceil(guesses[-1].at + _PERIOD - now))},
                )
        for password in self.all:
            if hmac.compare_digest(digest, _digest(password.text)):
                return password
        if len(self._first_tried) >= _REMEMBERED:
            del self._first_tried[next(iter(self._first_tried))]
        self._first_tried[address, digest] = _Guess(now, client)
        return None

    def _origin(self, request: web.Request) -> tuple[str, str]:
        """The nearest hop that is not a known proxy, and the client that it claims to speak for, or itself.

        With no proxies listed, any private address may be one. Its claim tells clients apart, and may be made up.
        """
        hops = [*",".join(request.headers.getall("X-Forwarded-For", ())).split(","), request.remote or ""]
        if not (addresses := list(_nearest_first(hops))):
            return "", ""
        unknown = (one for one in addresses if not any(one in proxy for proxy in self._proxies))
        nearest = next(unknown, addresses[-1])
        client = next(unknown, nearest) if nearest.is_private and not self._proxies else nearest
        return _customer(nearest), _customer(client)


def _nearest_first(hops: list[str]) -> Iterator[IPv4Address | IPv6Address]:
    """As far as the first that is no address."""
    with suppress(ValueError):
        for hop in reversed(hops):
            address = ip_address(hop.strip())
            yield getattr(address, "ipv4_mapped", None) or address


def _customer(address: IPv4Address | IPv6Address) -> str:
    return str(ip_network((address, 64), strict=False) if address.version == 6 else address)


def _digest(text: str) -> bytes:
    return sha256(text.encode(errors="backslashreplace")).digest()
