"""HTML and Markdown in a ticket's text, whichever source it came from."""

import re
from html import unescape

from daybook.screening.tables import CELL, HEADING, ROW, TABLE, tables_as_lines

_MAX_ESCAPES = 3
_BLOCK = "html|body|br|p|div|h[1-6r]|li|[ou]l|pre|blockquote|section|article|header|footer|address|center"
_OPENS = {"table": TABLE, "dl": TABLE, "tr": ROW, "dt": ROW + HEADING, "th": HEADING, "td": CELL, "dd": CELL}
_CLOSES = {"table": TABLE, "dl": TABLE, "tr": ROW, "dd": ROW}
_INLINE = (
    "a|b|i|u|s|em|strong|span|font|code|kbd|tt|mark|small|big|su[bp]|del|ins|strike|abbr|bd[io]|wbr|nobr|img|label|meta"
    "|link|head|t(?:head|body|foot)|col(?:group)?|[a-z]{1,3}:[a-z]+|!doctype"
)
# Only HTML's own tags, so that <anna@example.com> and List<Item> stay. No branch scans anything twice.
_TAG = re.compile(
    r"<!--.*?(?:-->|\Z)|<(?P<hidden>script|style|title)(?=[\s>]).*?(?:</(?P=hidden)\s*+>|\Z)"
    rf"|</?(?:(?P<block>{_BLOCK})|(?P<tabular>{'|'.join(_OPENS)})|{_INLINE})(?:/?>|\s[^<>]*+>|\s[a-z]+=\"[^<>]*+\Z)",
    re.DOTALL | re.IGNORECASE,
)
_ENTITY = re.compile("&(?:#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|[a-zA-Z][a-zA-Z0-9]{1,30});|&nbsp")
_EMPHASIS = re.compile(r"(?<!\*)\*\*(?!\*)")
_OPENS_AS_HTML = re.compile(r"(?i)(?:<|&(?:amp;)*lt;)(?:!doctype|html|head|meta|body|p|div|table|span|h[1-6])[\s>&]")
_BREAKS = re.compile("\n[\n ]*")


def is_html(text: str) -> bool:
    """Whether all of it is a page or a message in HTML, rather than words that quote some."""
    return _OPENS_AS_HTML.match(text) is not None and ("</" in text or "lt;/" in text)


def has_markup(text: str) -> bool:
    has_emphasis = "*" in text and "**" in text  # one character is found many times faster
    return bool(has_emphasis or ("<" in text and _TAG.search(text)) or ("&" in text and _ENTITY.search(text)))


def without_markup(text: str) -> str:
    """What a reader would see, also if it was escaped more than once."""
    for _ in range(_MAX_ESCAPES):
        text, escapes = _ENTITY.subn(lambda entity: unescape(entity[0]), _TAG.sub(_separator, text))
        if not escapes:
            break
    return _BREAKS.sub("\n", tables_as_lines(_EMPHASIS.sub("", text)))


def _separator(tag: re.Match[str]) -> str:
    if name := tag["tabular"]:
        return (_CLOSES if tag[0][1] == "/" else _OPENS).get(name.lower(), " ")
    return "\n" if tag["block"] else ""
