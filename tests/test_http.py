import asyncio
import gzip
import zlib
from contextlib import asynccontextmanager

import pytest
from aiohttp import web

from daybook.errors import Auth, ConfigError, Contract, Transient
from daybook.http import Http, check, parse
from tests.support.limits import within_limits
from tests.support.serve import serve

BODY = b'{"items": []}'


async def fetch(http, body, coding):
    async def answer(request):
        return web.Response(body=body, headers={"content-encoding": coding})

    async with serve(web.get("/", answer)) as url:
        return parse("the source", await http.request("the source", "GET", url))


def swelling(piece, megabytes):
    """The start of a gzip stream, made by repeating one compressed block."""
    packer, megabyte = zlib.compressobj(wbits=31), piece * ((1 << 20) // len(piece))
    first, block = (packer.compress(megabyte) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    return first + block * (megabytes - 1)


def refusals(replies):
    async def refusal(body, coding):
        async with Http() as http:
            with pytest.raises(Contract) as refused:
                await fetch(http, body, coding)
        return str(refused.value)

    return [asyncio.run(refusal(*reply)) for reply in replies]


@pytest.mark.parametrize(
    ("body", "coding"),
    [
        (gzip.compress(BODY), "gzip"),
        (gzip.compress(gzip.compress(BODY)), "gzip, GZIP"),
        (zlib.compress(BODY), "deflate"),
        (BODY, "UTF-8"),
        (gzip.compress(BODY[:5]) + gzip.compress(BODY[5:]) + b"\0\0", "gzip"),
        (zlib.compress(BODY, wbits=-15), "deflate"),
    ],
    ids=range(6),
)
async def test_a_compressed_reply_is_unpacked(http, body, coding):
    assert await fetch(http, body, coding) == {"items": []}


@pytest.mark.parametrize("body", [gzip.compress(BODY)[:-6], BODY], ids=["cut", "plain"])
async def test_a_damaged_reply_is_a_failed_request(http, body):
    with pytest.raises(Transient, match="damaged or cut short"):
        await fetch(http, body, "gzip")


@pytest.mark.parametrize(
    "headers", [{"set-cookie": "a" * 20_000}, {f"x-{number}": "a" for number in range(200)}], ids=["long", "many"]
)
async def test_a_reply_with_large_headers_is_read(http, headers):
    async def answer(request):
        return web.Response(body=BODY, headers=headers)

    async with serve(web.get("/", answer)) as url:
        assert (await http.request("the source", "GET", url)).content == BODY


@asynccontextmanager
async def sending(reply):
    """The host and port of a server that answers anything with these bytes."""

    async def answer(reader, writer):
        await reader.read(65536)
        writer.write(reply)
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
        yield f"127.0.0.1:{server.sockets[0].getsockname()[1]}"


@pytest.mark.parametrize(
    ("scheme", "reply", "cause"),
    [
        ("http", b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n{", "cut short"),
        ("http", b"220 mail ready\r\n\r\n", "not valid HTTP"),
        ("https", b"HTTP/1.1 400 Bad Request\r\n\r\n", "may not speak https"),
    ],
    ids=range(3),
)
async def test_a_broken_connection_is_told_in_words(http, scheme, reply, cause):
    async with sending(reply) as host:
        with pytest.raises(Transient, match=cause):
            await http.request("the source", "GET", f"{scheme}://{host}")


@pytest.mark.parametrize("scheme", ["http", "https"])
async def test_a_proxy_that_wants_a_login_is_named_and_no_proxy_may_name_a_network(http, monkeypatch, scheme):
    async with (
        sending(b"HTTP/1.1 407 No\r\nContent-Length: 0\r\n\r\n") as proxy,
        sending(b"HTTP/1.1 204 OK\r\n\r\n") as host,
    ):
        monkeypatch.setenv(f"{scheme}_proxy", proxy)
        monkeypatch.setenv("no_proxy", "10.0.0.0/8")
        with pytest.raises(Auth, match="the proxy answered 407"):
            check("the source", await http.request("the source", "GET", f"{scheme}://{host}"))
        monkeypatch.setenv("no_proxy", "desk.example, 127.0.0.0/8")
        async with Http() as direct:
            assert (await direct.request("the source", "GET", f"http://{host}")).status_code == 204


@pytest.mark.parametrize("key", ["s3cret\u200b", "s3cret\nmore", "“s3cret”"])
async def test_a_key_with_a_stray_character_names_its_header_and_not_itself(http, key):
    async with sending(b"") as host:
        with pytest.raises(ConfigError, match="the header 'x-api-key' for the source") as error:
            await http.request("the source", "GET", f"http://{host}", headers={"X-Api-Key": key})
    assert "s3cret" not in str(error.value)


def test_a_small_reply_that_swells_is_refused_within_a_cap_on_memory_and_time():
    replies = {
        (swelling(b" ", 2000), "gzip"): "128 MiB",
        (gzip.compress(swelling(b" ", 2000)), "gzip, gzip"): "128 MiB",
        (BODY, "gzip," * 50): "compressed 50 times",
        (gzip.compress(b"[" + b"{}," * 10_000_000 + b"{}]", 1), "gzip"): "4,000,000 values",
    }
    found = within_limits(refusals, list(replies), megabytes=400, cpu_seconds=8)
    assert [expected in message for expected, message in zip(replies.values(), found, strict=True)] == [True] * 4
