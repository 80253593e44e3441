import asyncio
import gzip
import zlib

import pytest
from aiohttp import web

from daybook.errors import Contract, Transient
from daybook.http import Http, parse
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
    ],
    ids=range(4),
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


def test_a_small_reply_that_swells_is_refused_within_a_cap_on_memory_and_time():
    replies = {
        (swelling(b" ", 2000), "gzip"): "128 MiB",
        (gzip.compress(swelling(b" ", 2000)), "gzip, gzip"): "128 MiB",
        (BODY, "gzip," * 50): "compressed 50 times",
        (gzip.compress(b"[" + b"{}," * 10_000_000 + b"{}]", 1), "gzip"): "4,000,000 values",
    }
    found = within_limits(refusals, list(replies), megabytes=400, cpu_seconds=8)
    assert [expected in message for expected, message in zip(replies.values(), found, strict=True)] == [True] * 4
