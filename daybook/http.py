"""Outgoing HTTP, with faults turned into typed errors that hold no address, body or secret."""

import asyncio
import math
import os
import re
import zlib
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cache, lru_cache
from ipaddress import ip_address, ip_network
from typing import Any
from urllib.request import getproxies, proxy_bypass

import aiohttp
import httpx
import orjson
import yarl

from daybook.errors import Auth, BadRequest, ConfigError, Contract, RateLimited, Transient

MAX_BODY = 128 << 20
MAX_VALUES = 4_000_000  # in one JSON reply; parsed, a value of two bytes can take a hundred
_MAX_HEADER, _MAX_HEADERS = 64 << 10, 1000  # aiohttp's own limits, 8 KiB and 128, are tight for cookies
_GZIP = b"\x1f\x8b"
_MAX_LAYERS = 2  # a proxy may compress a reply again
_MAX_MEMBERS = 10_000  # of one gzip stream; a server that compresses as it goes may begin one for each block
_INFLATE_AT_ONCE = 16 << 10  # bytes, which can grow a thousandfold
_NEVER_SENT = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.ClientHttpProxyError)
_HEADERS = {"user-agent": "daybook", "accept-encoding": "gzip"}
_MALFORMED = (httpx.InvalidURL, aiohttp.NonHttpUrlClientError, ValueError)
_NOT_IN_A_HEADER = re.compile(r"[^\t -~]")
_PROXY_REFUSED = "the proxy answered 407: it wants a login. Check the user and password in HTTP_PROXY and HTTPS_PROXY"
_ssl_context = cache(httpx.create_ssl_context)


class Http:
    """One connection pool for a process. It keeps no cookies and follows no redirects.

    Retrying is the caller's job, except that aiohttp sends a GET, PUT or DELETE once more if its connection closes
    without an answer.
    """

    def __init__(self) -> None:
        self._sessions: dict[str, aiohttp.ClientSession] = {}

    async def request(
        self,
        service: str,
        method: str,
        url: str,
        *,
        params: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        json: Any = None,
        content: bytes | None = None,
        timeout: float = 60,
    ) -> httpx.Response:
        """Return the reply whatever its status. `service` names the other side in errors: "the source".

        `params` are added to those in `url`, and `timeout` bounds the request and its reply together.
        """
        all_headers = _HEADERS | {name.lower(): value for name, value in (headers or {}).items()}
        if json is not None:
            content, all_headers = orjson.dumps(json), {"content-type": "application/json"} | all_headers
        _check_headers(service, all_headers)
        try:
            request, address = _parse_url(method, url)
            if params:
                bare = str(address).partition("#")[0].partition("?")[0]
                address = yarl.URL(f"{bare}?{request.url.params.merge(params)}", encoded=True)
            async with (
                asyncio.timeout(timeout),
                self._session(address).request(
                    method, address, headers=all_headers, data=content or None, allow_redirects=False
                ) as reply,
            ):
                return await _read(service, request, reply)
        except _NEVER_SENT as error:
            if isinstance(error, aiohttp.ClientHttpProxyError) and error.status == 407:
                raise Auth(_PROXY_REFUSED) from None
            raise Transient(f"{service} cannot be reached ({_cause(error)})") from None
        except TimeoutError:
            raise Transient(f"{service} did not answer within {timeout:g} s", unsure=True) from None
        except _MALFORMED:
            raise ConfigError(f"the address or a header for {service} is malformed. Check its settings") from None
        except aiohttp.ClientError as error:
            raise Transient(f"the connection to {service} broke ({_cause(error)})", unsure=True) from None

    def _session(self, url: yarl.URL) -> aiohttp.ClientSession:
        """One for each origin, since the proxy depends on that."""
        origin = f"{url.scheme}://{url.raw_authority}"
        if origin not in self._sessions:
            proxy = None if _is_direct(url) else getproxies().get(url.scheme)
            self._sessions[origin] = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(ssl=_ssl_context(), limit=0, keepalive_timeout=4),
                proxy=f"http://{proxy}" if proxy and "://" not in proxy else proxy,
                timeout=aiohttp.ClientTimeout(connect=10),
                cookie_jar=aiohttp.DummyCookieJar(),
                skip_auto_headers=("accept", "content-type"),
                auto_decompress=False,
                max_field_size=_MAX_HEADER,
                max_headers=_MAX_HEADERS,
            )
        return self._sessions[origin]

    async def __aenter__(self) -> "Http":
        return self

    async def __aexit__(self, *error: object) -> None:
        for session in self._sessions.values():
            await session.close()


def _is_direct(url: yarl.URL) -> bool:
    """Whether NO_PROXY names the host, or a network such as 10.0.0.0/8 that holds it."""
    for entry in (os.environ.get("no_proxy") or os.environ.get("NO_PROXY", "")).split(","):
        with suppress(ValueError):
            if ip_address(url.host or "") in ip_network(entry.strip(), strict=False):
                return True
    return bool(proxy_bypass(url.host_port_subcomponent or ""))


def _check_headers(service: str, headers: Mapping[str, str]) -> None:
    for name, value in headers.items():
        if _NOT_IN_A_HEADER.search(name + value):  # aiohttp would send it as UTF-8
            raise ConfigError(
                f"the header {name!a} for {service} has a line break, or a character that is invisible or not ASCII. "
                "If it holds a key, copy the key again"
            )


def _cause(error: Exception) -> str:
    """In our own words, since the library's quote the address."""
    match error:
        case aiohttp.ClientHttpProxyError():
            return f"the proxy answered {error.status}"
        case aiohttp.ClientProxyConnectionError():
            return "no connection to the proxy"
        case aiohttp.ClientConnectorCertificateError():
            return "its certificate has expired, names another host, or needs SSL_CERT_FILE"
        case aiohttp.ClientSSLError():
            return "TLS failed, so it may not speak https on this port"
        case aiohttp.ClientConnectorDNSError():
            return "a host name was not found"
        case aiohttp.ClientConnectorError() if isinstance(error.os_error, ConnectionRefusedError):
            return "the connection was refused"
        case aiohttp.ConnectionTimeoutError():
            return "connecting took too long"
        case aiohttp.ClientPayloadError():
            return "the reply was cut short"
        case aiohttp.ServerDisconnectedError():
            return "it was closed without a reply"
        case aiohttp.ClientResponseError():
            return "the reply was not valid HTTP"
    return type(error).__name__


@lru_cache(256)
def _parse_url(method: str, url: str) -> tuple[httpx.Request, yarl.URL]:
    """The request that a response names, which is without `params`, and its address as aiohttp takes it."""
    request = httpx.Request(method, url)
    return request, yarl.URL(str(request.url), encoded=True)


async def _read(service: str, request: httpx.Request, reply: aiohttp.ClientResponse) -> httpx.Response:
    body = bytearray()
    async for chunk in reply.content.iter_any():
        body += chunk
        _check_size(service, body)
    headers = httpx.Headers(reply.raw_headers)
    # The libraries' own decoding has no limit on what one chunk may grow to.
    if "content-encoding" in reply.headers:
        codings = headers.pop("content-encoding")
        layers = sum(coding.strip() in ("gzip", "x-gzip", "deflate") for coding in codings.lower().split(","))
        if layers > _MAX_LAYERS:
            raise Contract(f"{service} sent a reply that is compressed {layers} times over. Check any proxy on the way")
        for _ in range(layers):
            body = body and _inflate(service, body)
    return httpx.Response(reply.status, headers=headers, content=bytes(body), request=request)


def _inflate(service: str, packed: bytearray) -> bytearray:
    """It never yields to the event loop, so that replies cannot all swell at the same time."""
    has_header = packed.startswith(_GZIP) or (packed[0] & 15 == 8 and int.from_bytes(packed[:2]) % 31 == 0)
    bits = zlib.MAX_WBITS | 32 if has_header else -zlib.MAX_WBITS  # gzip's or zlib's header, or bare deflate
    body, at = bytearray(), 0
    with suppress(zlib.error):
        for _ in range(_MAX_MEMBERS):
            inflater = zlib.decompressobj(bits)
            while at < len(packed) and not inflater.eof:
                piece = packed[at : at + _INFLATE_AT_ONCE]
                body += inflater.decompress(piece)
                at += len(piece) - len(inflater.unused_data)
                _check_size(service, body)
            if inflater.eof and not packed.startswith(_GZIP, at):
                return body
    raise Transient(f"{service} sent a compressed reply that is damaged or cut short", unsure=True)


def _check_size(service: str, body: bytearray) -> None:
    if len(body) > MAX_BODY:
        body.clear()  # or the error's traceback would keep it
        raise Contract(f"{service} sent a reply of more than {MAX_BODY >> 20} MiB. Ask for smaller pages")


def check(service: str, response: httpx.Response) -> None:
    """Raise the error that a status other than 2xx usually means."""
    status = response.status_code
    prefix = f"{service} answered {status}"
    if status == 429:
        raise RateLimited(f"{prefix}: too many requests", retry_after=retry_after(response))
    if status == 408 or status >= 500:
        # A gateway that gave up waiting says nothing about what happened behind it.
        raise Transient(prefix, retry_after=retry_after(response), unsure=status in (504, 524))
    if status == 407:
        raise Auth(_PROXY_REFUSED)
    if status in (401, 403):
        raise Auth(f"{prefix}: it refused the credentials. Replace them, or widen their rights")
    if status >= 400:
        raise BadRequest(f"{prefix}. Check its address and settings in the job file")
    if status >= 300:
        raise BadRequest(f"{prefix}, a redirect. Give its final address, and check the credentials")


def parse(service: str, response: httpx.Response) -> Any:
    """The body as JSON. Anything else, such as a sign-in or maintenance page, counts as a failed request."""
    body = response.content
    if len(body) > MAX_VALUES and sum(map(body.count, (b",", b"[", b"{"))) > MAX_VALUES:
        raise Contract(f"{service} sent a reply of more than {MAX_VALUES:,} values. Ask for smaller pages")
    with suppress(ValueError):
        return orjson.loads(body)
    try:
        return response.json()  # orjson refuses the lone surrogates that real tickets hold
    except (ValueError, RecursionError):
        kind = response.headers.get("content-type", "no content type").split(";")[0][:60]
        raise Transient(f"{service} answered {response.status_code} with {kind}, not JSON", unsure=True) from None


def reports_failure(reply: Any) -> bool:
    """Whether JSON says so in one of the usual ways, whatever its HTTP status."""
    if not isinstance(reply, dict):
        return False
    no_error = ("none", "false", "0", "", "[]", "{}", "200", "ok", "success")
    errors = (reply.get(key) for key in ("error", "errors", "errcode", "errno", "error_code", "errorCode"))
    stated = (str(reply.get(key)) for key in ("code", "status", "statusCode", "status_code"))
    codes = [int(code) for code in stated if re.fullmatch(r"-?[0-9]{1,12}", code)]
    return (
        any(reply.get(key) is False for key in ("ok", "success"))
        or any(str(error).lower() not in no_error for error in errors)
        or str(reply.get("status")).lower() in ("error", "fail", "failed", "failure")
        or any(code < 0 or (code >= 400 and code % 1000) for code in codes)  # 10000 often means success
    )


def retry_after(response: httpx.Response) -> float | None:
    """The seconds that the service asks us to wait, if it says."""
    for name, scale in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(ValueError):
            if math.isfinite(seconds := float(response.headers.get(name, "")) * scale):
                return max(seconds, 0)
    with suppress(ValueError, TypeError):
        until = parsedate_to_datetime(response.headers.get("retry-after", ""))
        return max((until - datetime.now(UTC)).total_seconds(), 0)
    return None
