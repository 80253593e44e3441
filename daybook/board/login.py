"""Who is asking, and whether they may. People exchange a password for a session, and programs send it as a token."""

import hmac
import secrets
from datetime import timedelta
from urllib.parse import quote

from aiohttp import web
from pydantic import BaseModel

from daybook.board.context import CLIENT, NAME, READ_ONLY, cookie_path, is_api, local_path, parsed, plain_name
from daybook.board.passwords import Password, Passwords
from daybook.board.rendering import page, redirect

OPEN_PATHS = ("/login", "/logout", "/static", "/language/{language}")
_CHANGING_PAGES = ("/jobs/{job}/review",)  # it claims the tickets that it shows
_SESSION = "daybook_session"
_KNOWN = "daybook_known"  # admits nobody, but shows that a browser has logged in before
_LIFETIMES = {_SESSION: timedelta(days=14), _KNOWN: timedelta(days=365)}


class _Form(BaseModel):
    name: str = ""
    password: str = ""
    next: str = "/"


class Login:
    def __init__(self, passwords: Passwords) -> None:
        self._passwords = passwords

    async def require(self, request: web.Request) -> None:
        """Every page and API call passes here. A GET changes nothing, unless it is in `_CHANGING_PAGES`."""
        password = self._of_token(request) if is_api(request) else await self._of_session(request)
        request[READ_ONLY] = password.read_only
        if password.read_only and (request.method not in ("GET", "HEAD") or local_path(request) in _CHANGING_PAGES):
            raise web.HTTPForbidden(text="The read-only password cannot change anything. Use the board's main password")

    async def form(self, request: web.Request) -> web.Response:
        return page(request, "login", next=request.query.get("next", "/"), name="", wrong=False)

    async def enter(self, request: web.Request) -> web.Response:
        form = parsed(_Form, await request.post())
        name, known = plain_name(form.name), await self._find(request, _KNOWN)
        if not (password := self._passwords.match(request, form.password, knew=known[1] if known else None)):
            return page(request, "login", status=403, next=form.next, name=name, wrong=True)
        client, response = request.app[CLIENT], redirect(request, form.next)
        for cookie, lifetime in _LIFETIMES.items():
            await self._end(request, cookie)  # the new cookie replaces the old, after which no logout could reach it
            token = secrets.token_urlsafe()
            await client.sessions.start(_stored_id(cookie, token, password), name, lifetime)
            response.set_cookie(
                cookie,
                token,
                path=cookie_path(request),
                max_age=int(lifetime.total_seconds()),
                httponly=True,
                samesite="Lax",  # so that a link in a chat message finds people logged in
                secure=request.headers.get("Origin", client.settings.board_url or "").startswith("https:"),
            )
        raise response

    async def leave(self, request: web.Request) -> web.Response:
        await self._end(request, _SESSION)
        response = redirect(request, "/login")
        response.del_cookie(_SESSION, path=cookie_path(request))
        raise response

    def _of_token(self, request: web.Request) -> Password:
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() == "bearer" and (password := self._passwords.match(request, token)):
            return password
        text = "Send the board's password in the header Authorization: Bearer PASSWORD"
        raise web.HTTPUnauthorized(text=text, headers={"WWW-Authenticate": "Bearer"})

    async def _of_session(self, request: web.Request) -> Password:
        if found := await self._find(request, _SESSION):
            request[NAME], password = found
            return password
        raise redirect(request, f"/login?next={quote(request.raw_path if request.method == 'GET' else '/', safe='')}")

    async def _find(self, request: web.Request, cookie: str) -> tuple[str, Password] | None:
        """The name and the password that were given for this cookie."""
        ids = self._possible_ids(request, cookie)
        session = await request.app[CLIENT].sessions.find(ids) if ids else None
        return (session.name, ids[session.id]) if session else None

    async def _end(self, request: web.Request, cookie: str) -> None:
        if ids := self._possible_ids(request, cookie):
            await request.app[CLIENT].sessions.end(ids)

    def _possible_ids(self, request: web.Request, cookie: str) -> dict[bytes, Password]:
        token = request.cookies.get(cookie)
        return {_stored_id(cookie, token, password): password for password in self._passwords.all} if token else {}


def _stored_id(cookie: str, token: str, password: Password) -> bytes:
    """A new password ends the old one's sessions, and the database holds nothing to log in or to test guesses with."""
    message = f"{cookie} {password.read_only} {password.text}"
    return hmac.digest(token.encode(errors="backslashreplace"), message.encode(errors="backslashreplace"), "sha256")
