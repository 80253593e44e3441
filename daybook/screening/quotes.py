"""Trimming quoted reply chains. In doubt the text stays: a needless quote costs less than a lost request."""

import re

from daybook.screening.mail_headers import first_header, is_forward
from daybook.screening.scan import Scanner

CUT = "[QUOTE]"
_LONGEST_SUBJECT = 120
_LONGEST_QUESTION = 200
_points_at_quote = Scanner(
    {
        True: r"(?i)\b(?:below|in-?line|forward(?:ing|ed)|in (?:red|blue|green|bold|caps)|my (?:answers|replies)"
        r"|unten|untenstehend\w*|ci-dessous|plus bas|abajo|abaixo|sotto|hieronder|onderstaand\w*|nedan|nedenfor)\b"
        "|a continuación|poniżej|níže|aşağıda|ниже|нижче"
        "|[见看]下|下[面方文]|如下|以下|转发|红色|红字|下記|インライン|아래"
    }
)
_introduces_mail = Scanner(
    {
        True: r"(?i)\b(?:an?|this|these|that|another|some|following|strange|odd|weird|suspicious|fake|eine|diese"
        r"|folgende|un[ae]?|ce|cet|est[ae]|uma?|quest[ao]|een|deze)(?: [^ \n.,]+){0,3} (?:(?:e-?)?mails?|messages?"
        r"|nachricht|courriel|correo|mensaje|mensagem|messaggio|bericht)\b"
        r"|\b(?:got|received?|sent me) (?:this|these|(?:e-?)?mails?)\b|\b(?:phishing|scam|spoof|pasted|pasting)"
        "|(?:收到|[一这這那]封|可疑|奇怪|陌生)[^。\n]{0,20}(?:邮件|郵件|电邮|電郵|信)|钓鱼|釣魚|诈骗|詐騙"
        "|письмо|メールが[届来き]|메일[을이] ?(?:받|왔)"
    }
)
_SIGN_OFF = re.compile(
    r"(?i)\n(?:--|(?:best |kind )?regards|best|thanks|thank you|(?:mit freundlichen|viele|beste) grüßen?|cordialement"
    r"|saludos|atenciosamente|cordiali saluti|met vriendelijke groet(?:en)?|с уважением|此致"
    r"|(?:sent from|get outlook|von meinem|envoyé de|enviado d(?:esde|o)|inviato da) .*|发自.*),?(?:\n|$)"
)
_ONLY_FILLER = re.compile(
    r"(?i)(?:(?:hi|hello|dear|hallo|guten tag|bonjour|hola|olá|ciao|buongiorno|здравствуйте)\b(?: \w+){0,2}(?=[,!\n]|$)"
    r"|fyi|fwd?|please|pls|can you|help|advise|any (?:updates?|news)|on this|bump|following up|thanks?(?: you)?"
    r"|zur info|bitte|danke|pour info|merci|gracias|[你您]好|请|麻烦|帮忙|查收|处理|知悉|看|一下|谢谢|[\W_])*+"
)
_QUOTED_LINES = re.compile(r"(?m)^>.*+(?:\n++>.*+)*+")


def trim_quotes(text: str) -> str:
    """Keep what the sender wrote this time, and mark each cut. Keep everything if the quote may be the message."""
    # One character is found many times faster than several.
    if not ("\n" in text or (":" in text and "wrote:" in text) or ("-" in text and "--" in text)):
        return text
    lines = "\n" + text
    if not (header := first_header(lines)):
        return text
    own, quote = lines[: header.start].rstrip("\n>-_ ").lstrip(), lines[header.end :].lstrip()
    if is_forward(own + lines[header.start : header.end + 500]) or _needs_quote(own):
        return text
    if quote.startswith(">"):
        return f"{own}\n{_QUOTED_LINES.sub(_cut, quote)}"
    # Nothing shows where a pasted mail ends, and the sender may go on below it.
    return text if _introduces_mail(own) else f"{own}\n{CUT}"


def _needs_quote(own: str) -> bool:
    """Whether the words above a quote point at it, or say nothing by themselves."""
    message = _SIGN_OFF.split("\n" + own, maxsplit=1)[0].strip()
    if message.endswith((":", "：")) or _points_at_quote(message):
        return True
    first, _, rest = message.partition("\n\n")
    body = rest if _may_be_subject(first) else message
    return len(body) < 200 and bool(_ONLY_FILLER.fullmatch(body))


def _may_be_subject(paragraph: str) -> bool:
    """Sources put the subject first, as a paragraph of its own. Few subjects end in a full stop."""
    return len(paragraph) <= _LONGEST_SUBJECT and "\n" not in paragraph and not paragraph.endswith((".", "。"))


def _cut(quoted: re.Match[str]) -> str:
    """Replies may stand between and below marked lines. A question stays with its answer."""
    earlier, _, last = quoted[0].rstrip("> \n").rpartition("\n")
    is_answered = quoted.end() < len(quoted.string)
    if is_answered and len(last) <= _LONGEST_QUESTION and last.endswith(("?", "？", ":", "：")):
        return f"{CUT}\n{last}" if earlier else last
    return CUT
