"""Times, money and proofs, as the CLI, the board and notices show them."""

from collections.abc import Mapping
from datetime import datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

PROOFS = {"total": "the source's total", "second_read": "a second read"}


def when(moment: datetime | None, zone: str | None = None, *, named: bool = True) -> str:
    """In the zone given, or else this machine's. `named` adds the zone's abbreviation."""
    if not moment:
        return ""
    return moment.astimezone(ZoneInfo(zone) if zone else None).strftime("%F %R %Z" if named else "%F %R")


def money(cost: Decimal | float | None, currency: str | None) -> str:
    """With two decimals, or as many as show two digits, so that a small cost never reads as nothing."""
    if cost is None:
        return ""
    exact = Decimal(str(cost))
    places = max(2, 1 - exact.adjusted()) if exact else 2
    return f"{exact:,.{places}f} {currency or ''}".strip()


def money_by_currency(costs: Mapping[str, Decimal]) -> str:
    return " + ".join(money(cost, currency) for currency, cost in sorted(costs.items()))
