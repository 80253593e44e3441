"""Passwords, sessions and read-only access, also behind a real proxy."""

import asyncio
import re
import ssl
import time
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import aiohttp
import pytest
from playwright.async_api import expect

from daybook.board import passwords
from daybook.board.app import application
from daybook.board.serve import serving
from daybook.client import Client
from daybook.errors import ConfigError
from tests.board.history import add_job, stop
from tests.board.test_browser import press, watched
from tests.support.nginx import free_port, nginx

PASSWORD, READING = "一个很长的口令 and more", "only to look"
RIGHT = {"name": "Kim", "password": PASSWORD}
COOKIE, KNOWN = "daybook_session", "daybook_known"


@pytest.fixture(autouse=True)
def both_passwords(settings, monkeypatch):
    monkeypatch.setenv("DAYBOOK_BOARD_PASSWORD", PASSWORD)
    monkeypatch.setenv("DAYBOOK_BOARD_READ_ONLY_PASSWORD", READING)


async def log_in(http, password=PASSWORD):
    return (await http.post("/login", data=RIGHT | {"password": password}, allow_redirects=False)).cookies[COOKIE].value


async def admits(http, token):
    return (await http.get("/queue", cookies={COOKIE: token})).url.path == "/queue"


async def call(http, token, path="/api/nothing", **headers):
    """404 means that the token was accepted."""
    return (await http.get(path, headers={"Authorization": f"Bearer {token}", **headers})).status


async def test_behind_nginx_with_tls_at_a_path_a_manager_reads_and_an_operator_acts(
    browser, client, tmp_path, monkeypatch
):
    days = await add_job(client.db, "tickets", 3, lambda window: 5, without=(2,))
    done, paused, missed = (f"tickets:{day.label}" for day in days)
    await stop(client.db, paused, "paused", "budget", "Too many")
    monkeypatch.setenv("DAYBOOK_BOARD_PROXIES", "127.0.0.1")
    port = free_port()
    site = f"https://127.0.0.1:{port}"
    url = f"{site}/daybook"
    documented = re.search(
        r"```nginx\n(.*?)```", (Path(__file__).parents[2] / "docs/board-access.md").read_text(), re.S
    )

    async def enter(name, password):
        await page.get_by_label("Your name").fill(name)
        await page.get_by_label("password").fill(password)
        await press(page, "Log in")

    async with Client(replace(client.settings, board_url=url)) as proxied, serving(proxied, port=0) as inner:
        locations = documented[1].replace("http://127.0.0.1:8383", inner)
        locations += 'location /wiki { default_type text/plain; return 200 "Cookies: [$http_cookie]"; }'
        async with nginx(tmp_path, port, locations) as authority:
            page, faults = await watched(browser, site, ignore_https_errors=True)
            await page.goto(url)
            await enter("Mei", READING)
            await expect(page).to_have_url(f"{url}/")
            await expect(page.get_by_role("link", name="tickets", exact=True)).to_be_visible()
            first = await page.context.cookies()
            assert [(one["path"], one["secure"], one["httpOnly"]) for one in first] == [("/daybook", True, True)] * 2
            assert await (await page.goto("/wiki")).text() == "Cookies: []"

            await page.goto(f"{url}/batches/{done}/report")  # a digest's link
            await press(page, "中文", "link")
            await expect(page.locator("html")).to_have_attribute("lang", "zh-Hans")
            await expect(page.get_by_role("link", name="English")).to_be_visible()
            pdf = page.get_by_role("link", name="下载 PDF")
            await expect(pdf).to_have_attribute("href", f"/daybook/batches/{done}/report.pdf?language=zh")
            await press(page, "返回看板", "link")
            await expect(page).to_have_url(f"{url}/batches/{done}")

            tabs = (f"/jobs/tickets{tab}" for tab in ("", "/results", "/ticket?id=T-1-1"))
            for path in (*tabs, f"/batches/{missed}", f"/batches/{paused}"):
                assert (await page.goto(url + path)).ok
                buttons = await page.get_by_role("button").all_inner_texts()
                assert set(buttons) <= {"Log out", "Search", "Open"}, path
                await expect(page.get_by_role("link", name="Review", exact=True)).to_have_count(0)

            await press(page, "Read-only", "link")
            await enter("Kim", PASSWORD)
            await press(page, "Cancel")
            await expect(page.locator("#status")).to_contain_text("cancelled")
            await expect(page.locator("#audit")).to_contain_text("Kim (board)")
            second = await page.context.cookies()
            await press(page, "Review", "link")
            await expect(page.get_by_role("button", name="Skip")).to_be_visible()
            assert [cookie["path"] for cookie in await page.context.cookies()] == ["/daybook"] * 3
            await press(page, "Log out")
            await expect(page.get_by_role("heading")).to_have_text("Log in")
            assert COOKIE not in [cookie["name"] for cookie in await page.context.cookies()]
            for cookies in (first, second):
                await page.context.add_cookies(cookies)
                assert (await page.goto(f"{url}/queue")).url.startswith(f"{url}/login")
            assert faults == []

            tls = ssl.create_default_context()
            authority.configure_trust(tls)
            async with aiohttp.ClientSession(site, connector=aiohttp.TCPConnector(ssl=tls)) as http:
                tokens = ["an old one"] * 20 + [READING]
                replies = await asyncio.gather(*(call(http, one, f"/daybook/api/batches/{done}") for one in tokens))
                assert replies == [401] * 20 + [200]


async def test_with_a_password_nothing_but_health_and_styles_is_open(client, board):
    http = await board(client)
    assert [(await http.get(path)).status for path in ("/healthz", "/static/board.css")] == [200, 200]
    for method, path in [("GET", "/"), ("GET", "/batches/a:2026-09-06/report"), ("POST", "/jobs/a/correct")]:
        assert (await http.request(method, path)).url.path == "/login"
    assert (await http.post("/login", data=RIGHT | {"password": "guess"})).status == 403

    cookie = (await http.post("/login", data=RIGHT, allow_redirects=False)).cookies[COOKIE]
    assert (cookie["httponly"], cookie["samesite"], (await http.get("/nothing")).status) == (True, "Lax", 404)
    for token, status in [("", 401), ("Bearer guess", 401), (f"bearer {PASSWORD}", 404)]:  # the cookie is no token
        assert (await http.get("/api/nothing", headers={"Authorization": token, "Host": "board"})).status == status


async def test_a_session_outlasts_a_restart_but_not_a_logout_its_time_or_its_password(client, board, monkeypatch):
    async with serving(client, port=0) as url, aiohttp.ClientSession(url) as http:  # it keeps no cookies
        kept, left, reading = await log_in(http), await log_in(http), await log_in(http, READING)
    http = await board(client)
    assert [await admits(http, token) for token in (kept, left, reading, "made up")] == [True, True, True, False]
    await http.post("/logout", cookies={COOKIE: left})
    assert [await admits(http, token) for token in (kept, left)] == [True, False]

    monkeypatch.setenv("DAYBOOK_BOARD_READ_ONLY_PASSWORD", "a new one")
    http = await board(client)
    assert [await admits(http, token) for token in (kept, reading)] == [True, False]

    async with client.db.begin() as tx:
        await tx.execute("update daybook.sessions set expires_at = expires_at - interval '14 days'")
    assert not await admits(http, kept)
    async with client.db.begin() as tx:
        await tx.execute("update daybook.sessions set expires_at = expires_at - interval '351 days'")
    await log_in(http)
    async with client.db.begin() as tx:
        assert await tx.value("select count(*) from daybook.sessions") == 2, "one for each of the new cookies"


async def test_the_read_only_password_is_refused_on_every_route_that_changes_something(client, board):
    http = await board(client)
    await log_in(http, READING)
    routes = application(client, passwords.Passwords()).router.routes()
    changing = {(one.method, one.resource.canonical) for one in routes if one.method not in ("GET", "HEAD")}
    changing -= {("POST", "/login"), ("POST", "/logout")}
    assert {("POST", "/backfills/{id}/cancel"), ("POST", "/api/backfills")} < changing
    for method, route in {*changing, ("GET", "/jobs/{job}/review")}:
        path = route.format(key="a:2026-09-06", job="a", id=1, action="mute" if "topics" in route else "cancel")
        reply = await http.request(method, path, headers={"Authorization": f"Bearer {READING}"})
        assert reply.status == 403 and "cannot change anything" in await reply.text(), route


async def test_an_old_token_holds_up_nobody_and_guessing_stops_only_its_own_address(settings, board, monkeypatch):
    monkeypatch.setenv("DAYBOOK_BOARD_PROXIES", "127.0.0.1, 10.0.0.0/8")
    now = time.monotonic()
    monkeypatch.setattr(passwords, "time", SimpleNamespace(monotonic=lambda: now))
    http = await board(Client(settings))

    async def forwarded(token, hops):
        return await call(http, token, **{"X-Forwarded-For": hops})

    assert [await call(http, token) for token in ["old"] * 30 + [PASSWORD]] == [401] * 30 + [404]
    for n in range(passwords.GUESSES):
        assert await forwarded(f"guess {n}", f"198.51.100.{n}, 192.0.2.1, 10.1.1.1") == 401
        assert await forwarded(f"guess {n}", f"2001:db8::{n}") == 401
    others = {"192.0.2.1": 429, "2001:db8::ff": 429, "192.0.2.2": 404, "2001:db8:1::1": 404, "unknown": 404}
    assert {hops: await forwarded(PASSWORD, hops) for hops in others} == others
    refused = await http.post("/login", data=RIGHT, headers={"X-Forwarded-For": "192.0.2.1"})
    assert (refused.status, refused.headers["Retry-After"] in ("60", "61")) == (429, True)
    now += 61
    assert await forwarded(PASSWORD, "192.0.2.1") == 404

    monkeypatch.delenv("DAYBOOK_BOARD_PROXIES")
    http = await board(Client(settings))
    assert [await forwarded(n, f"198.51.100.{n}, 192.0.2.200") for n in range(60)] == [401] * 10 + [429] * 50
    assert await forwarded(PASSWORD, "192.0.2.2") == 404
    now += 61  # the header may be made up, so all of its addresses together have a limit too
    assert [await forwarded(f"new {n}", f"192.0.2.{n}") for n in range(51)] == [401] * 50 + [429]

    monkeypatch.setenv("DAYBOOK_BOARD_PROXIES", "10.0.0.0/8")  # then no other address is taken for a proxy
    http = await board(Client(settings))
    assert [await forwarded(n, f"192.0.2.{n}") for n in range(11)] == [401] * 10 + [429]


async def test_forged_addresses_cannot_shut_out_a_browser_that_has_logged_in_before(client):
    async with serving(client, port=0) as url, aiohttp.ClientSession(url) as http:  # it keeps no cookies

        async def tried(password, cookies, **headers):
            form = RIGHT | {"password": password}
            return await http.post("/login", data=form, cookies=cookies, headers=headers, allow_redirects=False)

        main, reading = [(await tried(password, {})).cookies[KNOWN].value for password in (PASSWORD, READING)]
        assert not await admits(http, main), "it is no session"
        for n in range(passwords.SHARED_GUESSES):
            await tried(f"guess {n}", {}, **{"X-Forwarded-For": f"192.0.2.{n}"})
        guesses = [(await tried(f"guess {n}", {KNOWN: reading})).status for n in range(passwords.GUESSES + 1)]
        assert guesses == [403] * passwords.GUESSES + [429]
        replies = [(await tried(PASSWORD, {KNOWN: token})).status for token in ("", "made up", reading, main)]
        assert replies == [429, 429, 429, 303]


@pytest.mark.parametrize(
    ("name", "value", "said"), [("READ_ONLY_PASSWORD", PASSWORD, "is the same"), ("PROXIES", "nginx", "as addresses")]
)
async def test_wrong_settings_keep_the_board_from_starting(settings, monkeypatch, name, value, said):
    monkeypatch.setenv(f"DAYBOOK_BOARD_{name}", value)
    with pytest.raises(ConfigError, match=said):
        await serving(Client(settings), port=0).__aenter__()


async def test_a_login_leads_on_only_to_the_board(client, board):
    http = await board(client)
    for asked, target in {
        "/jobs/a/results?q=a%26b": "/jobs/a/results?q=a%26b",
        "//other.example": "/",
        "https://other.example": "/",
        "/\\other.example": "/%5Cother.example",
        "/\t/other.example": "/%09/other.example",
    }.items():
        response = await http.post("/login", data=RIGHT | {"next": asked}, allow_redirects=False)
        assert response.headers["Location"] == target


async def test_under_a_proxy_s_path_it_works_whether_or_not_the_path_is_taken_off(client, board):
    async with Client(replace(client.settings, board_url="http://ops.example/daybook/")) as proxied:
        http = await board(proxied)
        for path, target in {
            "/queue": "/daybook/queue",
            "/daybook/queue": "/daybook/queue",
            "/daybook": "/daybook/",
            "/daybook?page=2": "/daybook/?page=2",
        }.items():
            form = await http.get(path)
            assert form.url.path == "/daybook/login" and 'href="/daybook/static/board.css"' in await form.text()
            entered = await http.post("/login", data=RIGHT | {"next": form.url.query["next"]}, allow_redirects=False)
            assert entered.headers["Location"] == target
            await http.post("/daybook/logout")
        for path, status in {"/daybook/static/board.css": 200, "/daybook/api/batches/a:b": 401}.items():
            assert (await http.get(path, allow_redirects=False)).status == status
