"""E-mail over SMTP."""

import asyncio
import re
import ssl
from collections.abc import Sequence
from contextlib import suppress
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import formatdate, parseaddr
from hashlib import sha256
from html import escape
from typing import Annotated, Literal, Self

import aiosmtplib
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from daybook.channels import hook
from daybook.channels.base import Channel, Notice, PartlyDelivered
from daybook.channels.files import with_files
from daybook.common.oauth import OAuthClient
from daybook.errors import Auth, BadRequest, ConfigError, DaybookError, Transient
from daybook.fields import EnvName, JobPath
from daybook.http import Http
from daybook.notices.message import Line, Link, Message
from daybook.secrets import secret

_MAX_MAIL = 10_000_000  # the next server may take less than ours announces
_PORTS = {"starttls": 587, "tls": 465, "none": 25}
_COLOURS = {"ok": "#1a7f37", "warning": "#9a6700", "error": "#cf222e"}


def _mailbox(text: str) -> str:
    address = r"[\w.!#$%&'*+/=?^`{|}~-]+@[\w.-]+"
    if not re.fullmatch(rf"{address}|[^<>@,;\x00-\x1f\x85\u2028\u2029]*<{address}>", text, re.ASCII):
        raise ValueError("write one address, such as ops@example.com or Support <ops@example.com>; list several")
    return text


Mailbox = Annotated[str, AfterValidator(_mailbox)]


class MailOAuth(OAuthClient):
    """Logging in with OAuth 2: as an application, or with a user's refresh token."""

    refresh_token_env: EnvName | None = None
    """The variable that holds a refresh token, which Gmail needs. Without it, the client logs in as itself."""

    def grant(self) -> dict[str, str]:
        if not self.refresh_token_env:
            return super().grant()
        return super().grant() | {"grant_type": "refresh_token", "refresh_token": secret(self.refresh_token_env)}

    def advice(self) -> str:
        if not self.refresh_token_env:
            return super().advice()
        return f"Check client_id and {self.client_secret_env}, or put a new refresh token in {self.refresh_token_env}"


class Email(Channel):
    """Sends e-mail through an SMTP server, with the report attached."""

    takes_files = True

    type: Literal["email"] = "email"
    host: str = Field(pattern=r"^[\w.:-]+$")
    """The SMTP server's name."""
    port: int | None = Field(None, ge=1, le=65535)
    """By default 587 for `starttls`, 465 for `tls` and 25 for `none`."""
    security: Literal["starttls", "tls", "none"] | None = None
    """How the connection is encrypted: by default `tls` on port 465, and `starttls` on any other."""
    ca_file: JobPath | None = None
    """A PEM file of the authorities to trust, for a server whose certificate is a private one."""
    username: str | None = None
    """The login; by default the sender's address."""
    password_env: EnvName | None = None
    """The variable that holds the password. Without it or `oauth`, daybook does not log in."""
    oauth: MailOAuth | None = None
    """How to log in with OAuth instead of a password, as Microsoft 365 requires."""
    sender: Mailbox
    """The From address, with or without a name."""
    to: Annotated[list[Mailbox], BeforeValidator(lambda to: [to] if isinstance(to, str) else to), Field(min_length=1)]
    """The recipients."""

    @model_validator(mode="after")
    def _check_login(self) -> Self:
        if self.password_env and self.oauth:
            raise ValueError("set either password_env or oauth")
        if self._logs_in and self.security == "none":
            raise ValueError("the login would travel unencrypted; set security to starttls or tls")
        if self.username and not self._logs_in:
            raise ValueError("a username needs password_env or oauth")
        return self

    @property
    def _logs_in(self) -> bool:
        return bool(self.password_env or self.oauth)

    @property
    def service(self) -> str:
        return f"the mail server {self.host}"

    async def deliver(self, notice: Notice, http: Http) -> None:
        client, sending = self._client(await self._token(http)), False
        try:
            async with asyncio.timeout(hook.TIMEOUT):
                await client.connect()
                if client.is_ehlo_or_helo_needed:
                    await client.ehlo()
                size = client.esmtp_extensions.get("size", "")
                server_limit = int(size) if size.isdigit() else 0  # 0 means that it states none
                mail = self._mail(notice, min(server_limit or _MAX_MAIL, _MAX_MAIL))
                sending = True
                refused, _ = await client.sendmail(_address(self.sender), [*map(_address, self.to)], mail.as_bytes())
            with suppress(aiosmtplib.SMTPException, OSError):
                await client.quit(timeout=1)
        except (aiosmtplib.SMTPException, OSError) as error:
            raise self._typed_error(error, sending) from None
        finally:
            client.close()
        if refused:
            names = ", ".join(f"{address} ({reply.code})" for address, reply in refused.items())
            raise PartlyDelivered(f"{self.service} refused {names}; the other recipients have the message. Check `to`")

    async def _token(self, http: Http) -> str | None:
        """A new token for each message: messages are few, and a kept token may have been revoked."""
        if not self.oauth:
            return None
        try:
            return await self.oauth.access_token(http, f"the token service for {self.host}", renew=True)
        except Transient as error:
            error.unsure = False  # no mail has gone out
            raise

    def _client(self, token: str | None) -> aiosmtplib.SMTP:
        security = self.security or ("tls" if self.port == _PORTS["tls"] else "starttls")
        try:
            context = ssl.create_default_context(cafile=self.ca_file) if security != "none" else None
        except OSError:
            raise ConfigError(f"ca_file {self.ca_file} cannot be read as PEM certificates") from None

        async def give_token() -> str:
            return token or ""

        return aiosmtplib.SMTP(
            hostname=self.host,
            port=self.port or _PORTS[security],
            use_tls=security == "tls",
            start_tls=security == "starttls",
            tls_context=context,
            username=(self.username or _address(self.sender)) if self._logs_in else None,
            password=self.password_env and secret(self.password_env),
            oauth_token_generator=give_token if token else None,
        )

    def _mail(self, notice: Notice, limit: int) -> EmailMessage:
        room = int((limit - 100_000) / 1.37)  # leave 100 KB for the text; base64 makes a file 37% larger
        message, files = with_files(notice, self.language, room)
        digest = sha256(repr((notice.id, self.to)).encode()).hexdigest()[:32]
        mail = EmailMessage(SMTP.clone(cte_type="7bit"))
        mail["Subject"], mail["From"], mail["To"] = message.title, self.sender, ", ".join(self.to)
        mail["Date"], mail["Auto-Submitted"] = formatdate(usegmt=True), "auto-generated"
        mail["Message-ID"] = f"<{digest}@{_address(self.sender).rpartition('@')[2]}>"
        mail.set_content(message.plain())
        mail.add_alternative(_html(message), subtype="html")
        for file in files:
            maintype, _, subtype = file.media_type.partition(";")[0].partition("/")
            mail.add_attachment(file.content, maintype=maintype, subtype=subtype, filename=file.name)
        return mail

    def _typed_error(self, error: Exception, sending: bool) -> DaybookError:
        """The error holds only reply codes, because the server's text may quote the message or the login."""
        if isinstance(error, aiosmtplib.SMTPRecipientsRefused):
            code = min(recipient.code for recipient in error.recipients)
            prefix = f"{self.service} refused every recipient ({code})"
            return Transient(prefix) if code < 500 else BadRequest(f"{prefix}. Check `to`, and the login")
        if isinstance(error, aiosmtplib.SMTPResponseException):
            prefix = f"{self.service} answered {error.code}"
            if error.code < 500:
                return Transient(prefix, unsure=sending and error.code < 400)
            if isinstance(error, aiosmtplib.SMTPAuthenticationError) or error.code == 530:
                return Auth(f"{prefix}: it refused the login, or wants one. {self._login_advice()}")
            return BadRequest(f"{prefix}: it refused the message. Check `sender`, and the server's log")
        if any(isinstance(cause, ssl.SSLCertVerificationError) for cause in (error, error.__cause__)):
            return ConfigError(f"the certificate of {self.service} is not trusted. Check host, or give ca_file")
        if isinstance(error, OSError):
            verb = "did not confirm the message" if sending else "cannot be reached with this port and security"
            return Transient(f"{self.service} {verb} ({type(error).__name__})", unsure=sending)
        return ConfigError(f"{self.service} does not offer the encryption or login asked for. Check port and security")

    def _login_advice(self) -> str:
        if self.oauth:
            return "Check username, oauth.scope, and that the client may send by SMTP from this mailbox"
        return "Check username, password_env and security. For Microsoft 365, set oauth instead of a password"


def _address(mailbox: str) -> str:
    return parseaddr(mailbox)[1]


def _html(message: Message) -> str:
    def anchor(link: Link) -> str:
        return f'<a href="{escape(link.url)}">{escape(link.label)}</a>'

    def render_line(line: Line) -> str:
        text = escape(line.text + line.quote) + (line.command and f"<code>{escape(line.command)}</code>")
        return f"{text} {anchor(line.link)}" if line.link else text

    def rows(tag: str, lines: Sequence[Line]) -> str:
        return "".join(f'<{tag} style="margin:4px 0">{render_line(line)}</{tag}>' for line in lines)

    blocks = "".join(f"<h3>{escape(b.heading)}</h3><ul>{rows('li', b.shown)}</ul>" for b in message.blocks)
    return (
        '<div style="font-family:system-ui,sans-serif;max-width:720px">'
        f'<h2 style="color:{_COLOURS[message.severity]}">{escape(message.title)}</h2>'
        f"{rows('p', message.lead)}{blocks}<p>{' · '.join(map(anchor, message.links))}</p></div>"
    )
