"""Pages from templates, in which everything is escaped."""

import re
from datetime import UTC, datetime
from decimal import Decimal
from functools import cache, partial
from typing import Any
from urllib.parse import quote

from aiohttp import web
from jinja2 import Environment, PackageLoader, StrictUndefined
from yarl import URL

from daybook.board.audit_details import sentences
from daybook.board.charts import ceiling
from daybook.board.context import CLIENT, NAME, READ_ONLY, local_path, root
from daybook.board.language import language_of
from daybook.board.names import STATES
from daybook.board.wording import Wording
from daybook.client.search import Filter
from daybook.common.display import money, when
from daybook.common.label_fields import parts
from daybook.translation.catalogue import LANGUAGE_NAMES, LOCALES, N_, Language, translate

# An address names only which of these to show, so that a link cannot put words on a page.
_DONE = {
    "asked": N_("Asked for. It starts as soon as a worker takes it up."),
    "cancel": N_("Asked to stop. Calls in flight finish first, and what is done stays."),
    "backfill": N_("The backfill is asked for. Its batches appear here as a worker queues them."),
    "resend": N_("The notice is sent again as soon as a worker takes it up."),
    "resend_later": N_("The notice will be sent again within minutes of Temporal's return."),
    "edited": N_("Nothing was run, because the range or its options changed. This is the new preview."),
    "emptied": N_("The label is recorded, and this batch has no failed ticket left. Resume it, and it completes."),
}


def number(value: float | Decimal | None) -> str:
    return "" if value is None else f"{value:,.0f}"


@cache
def _templates(language: Language) -> Environment:
    wording = Wording(language)
    templates = Environment(
        loader=PackageLoader("daybook.board"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        finalize=lambda value: "" if value is None else value,
    )
    templates.globals |= {"_": wording.gettext, "ngettext": wording.ngettext, "pgettext": wording.pgettext}
    templates.globals |= {"language": language, "LANGUAGE_NAMES": LANGUAGE_NAMES, "LOCALES": LOCALES, "STATES": STATES}
    templates.globals |= {"ceiling": ceiling, "only": lambda **filters: Filter.of(**filters).query()}
    worded = (wording.named, wording.message, wording.sentence, wording.duration, wording.abbreviated)
    of_fields = (wording.dimension, wording.field_value)
    templates.filters |= {function.__name__: function for function in (*worded, *of_fields, number, money, parts, zip)}
    templates.filters["sentences"] = partial(sentences, wording)
    templates.filters["when"] = lambda moment, zone="UTC": when(moment, zone, named=False)  # each page names its zone
    return templates


def render(template: str, language: Language, /, **values: Any) -> str:
    return _templates(language).get_template(f"{template}.html").render(**values)


def page(request: web.Request, template: str, /, *, status: int = 200, **values: Any) -> web.Response:
    def changed(**query: object) -> str:
        """This page's query, with some parts replaced or, for None, left out."""
        wanted = {**request.query, "done": None, **query}
        return "?" + URL.build(query={k: str(v) for k, v in wanted.items() if v is not None}).raw_query_string

    language = language_of(request)
    text = render(
        template,
        language,
        root=root(request.app[CLIENT]),
        route=local_path(request),
        here=request.raw_path,
        can_reload=request.method == "GET",
        who=request.get(NAME),
        read_only=request.get(READ_ONLY, False),
        done=translate(language, _DONE.get(request.query.get("done", ""), "")),
        now=datetime.now(UTC),
        changed=changed,
        **values,
    )
    return web.Response(text=text, status=status, content_type="text/html")


def redirect(request: web.Request, path: str, done: str | None = None) -> web.HTTPSeeOther:
    """A redirect that stays on the board, whatever the path."""
    prefix = root(request.app[CLIENT])
    path = re.sub(rf"^{re.escape(prefix)}(/|$|(?=\?))", "/", path)
    target = URL(prefix + (quote(path, safe="/:?&=%+#") if re.match(r"/(?!/)", path) else "/"), encoded=True)
    return web.HTTPSeeOther(target.update_query(done=done) if done else target)
