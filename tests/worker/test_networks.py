"""Poolers, proxies, TLS and namespaces."""

import asyncio
import ssl
from base64 import b64encode
from urllib.parse import urlsplit

import hpack
import pytest
import trustme

from daybook.client import Client
from daybook.common.settings import Settings
from daybook.errors import TemporalDown
from daybook.servers import temporal as connection
from daybook_cli.commands.servers import migrate_all
from tests.support.world import DAY
from tests.worker.support import Process, accepting, join, new_namespace, pgbouncer, relay
from worker.process import working


@pytest.fixture
def authority(tmp_path):
    ca = trustme.CA()
    ca.cert_pem.write_to_path(tmp_path / "ca.pem")
    return ca


def server_tls(authority, name):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(name).configure_cert(context)
    return context


async def test_two_workers_complete_batches_through_pgbouncer_in_transaction_mode(app, world, monkeypatch, caplog):
    days = ["2026-09-06", "2026-09-07", "2026-09-08"]
    for day in days:
        world.fill(300, day)
    app.save()
    async with pgbouncer(app.folder, app.settings.database_url) as url:
        monkeypatch.setenv("DAYBOOK_DATABASE_URL", url)
        settings = Settings.load()
        await migrate_all(settings)
        await app.start(worker=False)
        async with working(settings), working(settings), Client(settings) as client:
            outcomes = await asyncio.gather(*(client.run(app.name, day) for day in days))
    assert [outcome.status for outcome in outcomes] == ["completed"] * 3
    assert (await app.labels(), set(world.paid.values())) == (world.expected, {1})
    assert [record.message for record in caplog.records if record.name == "activities.guard"] == []  # not one retry


async def test_calls_go_through_the_proxy_unless_no_proxy_names_their_host(app, world, authority):
    asked = []

    async def proxy(near):
        head = await near[0].readuntil(b"\r\n\r\n")
        method, target, _ = head.decode().split(" ", 2)
        assert b"Basic " + b64encode(b"ops:p@ss") in head
        where = urlsplit(f"//{target}" if method == "CONNECT" else target)
        asked.append((method, where.hostname, where.path))
        far = await asyncio.open_connection("127.0.0.1", where.port)
        if method == "CONNECT":
            near[1].write(b"HTTP/1.1 200 OK\r\n\r\n")
        else:  # one request a connection, so that none passes unseen
            far[1].write(head[:-2] + b"Connection: close\r\n\r\n")
        await join(near, far)

    port = urlsplit(world.url).port
    app.job["classify"]["llm"]["base_url"] = f"http://localhost:{port}/v1"
    await app.start(worker=False)
    desk_and_hook = {("GET", "127.0.0.1", "/tickets"), ("CONNECT", "127.0.0.1", "")}
    model = {("POST", "localhost", "/v1/chat/completions")}
    async with accepting(proxy) as via, relay(port, tls=server_tls(authority, "127.0.0.1")) as secure:
        address = f"ops:p%40ss@127.0.0.1:{via}"
        for day, direct, expected in (
            ("2026-09-06", "localhost", desk_and_hook),
            ("2026-09-07", "", desk_and_hook | model),
        ):
            world.fill(5, day)
            asked.clear()
            variables = {"HTTP_PROXY": f"http://{address}", "HTTPS_PROXY": address, "NO_PROXY": direct}
            worker = await Process.start(
                app,
                HOOK_URL=f"https://127.0.0.1:{secure}/hook/team",
                SSL_CERT_FILE=str(app.folder / "ca.pem"),
                **variables,
            )
            assert (await app.run(day)).status == "completed"
            assert await worker.stop() == 0
            assert set(asked) == expected
    assert (len(world.sent("digest")), len(world.calls)) == (2, 2)


@pytest.fixture(autouse=True)
def no_inherited_proxy(monkeypatch):
    for name in ("http_proxy", "https_proxy", "no_proxy"):  # these would win over the capitals
        monkeypatch.delenv(name, raising=False)


def requests_in(stream):
    """The headers of each request on an HTTP/2 connection."""
    decoder, place = hpack.Decoder(), len(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
    while place + 9 <= len(stream):
        size, kind = int.from_bytes(stream[place : place + 3]), stream[place + 3]
        if kind == 1:
            yield dict(decoder.decode(bytes(stream[place + 9 : place + 9 + size])))
        place += 9 + size


async def test_a_batch_runs_in_another_namespace_behind_mtls_with_the_api_key_on_every_call(
    app, world, temporal, authority, monkeypatch
):
    world.fill(5)
    app.job["schedule"] = {"cron": "0 8 * * *"}
    app.save()
    namespace, streams = await new_namespace(temporal.address), []
    tls = server_tls(authority, "temporal.example")
    tls.set_alpn_protocols(["h2"])
    tls.verify_mode = ssl.CERT_REQUIRED
    authority.configure_trust(tls)
    ours = authority.issue_cert("daybook.example")
    ours.cert_chain_pems[0].write_to_path(app.folder / "client.pem")
    ours.private_key_pem.write_to_path(app.folder / "client.key")
    (app.folder / "api-key").write_text("key-for-temporal\n")

    async with relay(int(temporal.address.partition(":")[2]), tls=tls, streams=streams) as port:
        monkeypatch.setenv("TEMPORAL_ADDRESS", f"127.0.0.1:{port}")
        monkeypatch.setenv("TEMPORAL_NAMESPACE", namespace)
        monkeypatch.setenv("TEMPORAL_API_KEY_FILE", "api-key")
        monkeypatch.setenv("TEMPORAL_TLS_SERVER_CA_CERT_PATH", "ca.pem")
        monkeypatch.setenv("TEMPORAL_TLS_SERVER_NAME", "temporal.example")
        with pytest.raises(TemporalDown, match="TLS settings"):
            await connection.connect(Settings.load())

        monkeypatch.setenv("TEMPORAL_TLS_CLIENT_CERT_PATH", "client.pem")
        monkeypatch.setenv("TEMPORAL_TLS_CLIENT_KEY_PATH", "client.key")
        assert (await app.cli("migrate")).status == (await app.cli("schedules", "apply")).status == 0
        async with working(Settings.load()), Client() as client:
            assert (await client.run(app.name, DAY)).status == "completed"
            found = {line["check"]: line for line in (await app.cli("doctor", "--json")).json}

    assert f"/namespaces/{namespace}/" in str(world.sent("digest"))
    assert (found["schedules"]["state"], found["retention"]["state"]) == ("ok", "warning")
    assert f"--namespace {namespace} --retention" in found["retention"]["message"]
    default = await connection.connect(app.settings)
    assert await connection.describe_schedule(default, app.name) is None
    calls = [headers for stream in streams for headers in requests_in(stream)]
    assert {headers.get("authorization") for headers in calls} == {"Bearer key-for-temporal"}
    assert any(headers[":path"].endswith("/PollActivityTaskQueue") for headers in calls)
