"""Made-up tickets. A ticket's number decides its text and its right category, so SQL can check a result."""

import gzip
import random
import re
from collections.abc import Callable, Iterator
from datetime import UTC, date, datetime, time, timedelta
from functools import cache
from importlib.resources import files
from itertools import accumulate, permutations
from typing import NamedTuple
from zoneinfo import ZoneInfo

from daybook.screening.names.lexicon import WORD

ZONE = "Asia/Shanghai"
TOPICS = {"invoice": "billing", "crash": "bug", "password": "account", "parcel": "shipping"}
CHINESE_TOPICS = dict(zip(("发票", "闪退", "登录", "快递"), TOPICS.values(), strict=True))
IS_RIGHT = f"category = (array{list(TOPICS.values())})[cast(substring(ticket_id from '[0-9]+$') as bigint) % 4 + 1]"

_ENGLISH = [
    "I already restarted everything and cleared the cache, but nothing changed.",
    "This has been going on since last week and nobody has answered me.",
    "My colleague sees the same thing on another computer in our office.",
    "We depend on this for our work, so please look into it soon.",
    "I read the help pages twice and found nothing that applies to my case.",
    "Let me know whether you need a screenshot or anything else from me.",
]
_CHINESE = [
    "我已经重启了好几次，也清除了缓存，但是情况没有任何变化。",
    "这个问题从上周就开始了，到现在一直没有人回复我。",
    "我的同事在办公室的另一台电脑上也遇到了同样的情况。",
    "我们的工作离不开它，请尽快帮忙查一下是什么原因。",
    "帮助页面我看了两遍，没有找到适合我这种情况的说明。",
    "如果需要截图或者其他资料，请随时告诉我。",
]
_FILLER, _CHINESE_FILLER = (
    [gap.join(three) for three in permutations(sentences, 3)] for gap, sentences in ((" ", _ENGLISH), ("", _CHINESE))
)
_WORDS, _CHINESE_WORDS = list(TOPICS), list(CHINESE_TOPICS)
_CONSONANTS = str.maketrans("0123456789", "bdfghjklmn")  # digits might be redacted, which would make texts alike

_COMMONEST = ["the", "I", "to", "and", "my", "it", "have", "not", "that", "with", "you", "this", "for", "is", "can"]
_ZIPF = list(accumulate(1 / rank for rank in range(1, 8001)))
_PROBLEMS = [random.Random(-problem).sample(range(300, 8000), 10) for problem in range(401)]

Text = Callable[[int], str]
Window = tuple[datetime, datetime]


class Ticket(NamedTuple):
    id: int
    created: datetime
    updated: datetime
    text: str


def _code_word(number: int) -> str:
    return f"zq{number:09d}".translate(_CONSONANTS)


def ordinary(number: int) -> str:
    """About 270 characters. A third carry an e-mail address and a sixth a phone number."""
    text = f"About the {_WORDS[number % 4]}, my code word is {_code_word(number)}. {_FILLER[number // 4 % 120]}"
    if number % 3 == 0:
        text += f" Write to private.{number}@example.com please."
    if number % 6 == 1:
        text += f" Or call +86 138 {number % 10000:04d} 5678."
    return text


def long(number: int) -> str:
    return " ".join([ordinary(number), *(_FILLER[(number // 4 + 7 * step) % 120] for step in range(24))])[:5000]


def chinese(number: int) -> str:
    text = (
        f"关于{_CHINESE_WORDS[number % 4]}的问题，我的暗号是{_code_word(number)}。{_CHINESE_FILLER[number // 4 % 120]}"
    )
    if number % 3 == 0:
        text += f"请发邮件到private.{number}@example.cn。"
    if number % 6 == 1:
        text += f"电话：138{number % 10000:04d}5678。"
    return text


def half_duplicates(number: int) -> str:
    """Four new texts, then four from anywhere earlier in the same hundred thousand."""
    if number % 8 < 4:
        return ordinary(number)
    return ordinary(number - 4 - 8 * (number // 8 * 7919 % 104_729 % (number % 100_000 // 8 + 1)))


@cache
def _vocabularies() -> tuple[list[str], list[str]]:
    """The commonest word first. The English ones are real, since redaction takes a made-up one for a possible name."""
    lexicon = gzip.decompress(files("daybook.screening.names").joinpath("lexicon.tsv.gz").read_bytes()).decode()
    chance = random.Random(0)
    english = chance.sample(re.findall(f"(?m)^([a-z]{{3,8}})\t{WORD}$", lexicon), len(_ZIPF))
    chinese = ["".join(chr(0x4E00 + place) for place in chance.sample(range(3000), 2)) for _ in _ZIPF]
    return [f"{word} " for word in _COMMONEST + english][: len(_ZIPF)], chinese


def mixed(number: int, *, incident: bool = False) -> str:
    """Random words at Zipf's frequencies, about 400 problems, short and long, and a fifth in Chinese characters.

    With `incident`, one ticket in twenty is about a problem that no other day has.
    """
    chance = random.Random(number)
    vocabulary = _vocabularies()[chance.random() < 0.2]
    is_new = incident and number % 20 == 1
    own = _PROBLEMS[-1 if is_new else 4 * int(100 * chance.random() ** 3) + number % 4]
    length = min(round(chance.lognormvariate(3, 0.7)), 300)
    words = chance.choices(vocabulary, cum_weights=_ZIPF, k=length)
    words += [vocabulary[rank] for rank in chance.choices(own, k=4 + length // 2)]
    chance.shuffle(words)
    mood = chance.choices(("", " urgent", " leaving"), (85, 5, 10))[0]
    return f"About the {_WORDS[number % 4]}{mood}: {''.join(words)}"


def window(day: date) -> Window:
    start = datetime.combine(day, time(), ZoneInfo(ZONE)).astimezone(UTC)
    return start, start + timedelta(days=1)


def spread(over: Window, numbers: range, text: Text) -> Iterator[Ticket]:
    start, end = over
    seconds = int((end - start).total_seconds())
    for index, number in enumerate(numbers):
        at = start + timedelta(seconds=index * seconds // len(numbers))
        yield Ticket(number, at, at, text(number))
