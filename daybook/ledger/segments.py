"""A ticket's values for a segment's name or a field, as SQL. Counts and filters both use it, so they agree."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import orjson

from daybook.common.label_fields import NONE, SYNONYMS
from daybook.common.segments import MAX_VALUE, MISSING, OWN, Dimension
from daybook.servers.postgres.db import PLANNER_FENCE, Tx

Sql = tuple[str, dict[str, Any]]  # with its parameters
_SPACES = " \t\r\n\N{NO-BREAK SPACE}\N{IDEOGRAPHIC SPACE}"


async def dimensions(tx: Tx, job: str) -> list[Dimension]:
    """Read from the stored definition as it is: loading it as a job would need the workers' plug-ins."""
    stored = await tx.first(
        """select body -> 'segments' as segments, body #> '{classify,fields}' as fields
           from daybook.jobs join daybook.definitions on version = definition where name = :job""",
        job=job,
    )
    return Dimension.listed(stored.segments or (), sorted(stored.fields or ())) if stored else []


def raw(by: Dimension, param: str) -> Sql:
    """What the ticket `t` or its label `a` has there, as JSON. A key with a dot in it comes before a nested one."""
    if by.field:
        answer = f"a.fields -> cast(:{param} as text)"
        words = f"""when 'true' then '"yes"' when 'false' then '"no"' when '[]' then '"{NONE}"'"""
        return f"case {answer} {words} else {answer} end", {param: by.name}
    if by.name in OWN:
        return f"to_jsonb(t.{by.name})", {}
    key = by.name.removeprefix("extra.")
    if "." not in key:
        return f"t.extra -> cast(:{param} as text)", {param: key}
    path = "lax $" + "".join(f".{orjson.dumps(part).decode()}" for part in key.split(".")) + "[*]"
    nested = f"jsonb_path_query_array(t.extra, cast(cast(:{param}_path as text) as jsonpath))"
    return f"coalesce(t.extra -> cast(:{param} as text), {nested})", {param: key, f"{param}_path": path}


def values_in(json: str) -> str:
    """A query for `value`: the scalar, or each of a list's. Objects, prose and what was redacted are no values."""
    return f"""
        select value from (
            select case jsonb_typeof(item) when 'number' then cast(trim_scale(cast(item as numeric)) as text)
                                           when 'object' then null when 'array' then null
                                           else btrim(item #>> '{{}}', '{_SPACES}') end as value
            from jsonb_path_query({json}, 'lax $[*]') item {PLANNER_FENCE}) items
        where length(value) between 1 and {MAX_VALUE} and value !~ '^\\[[A-Z0-9_ -]+\\]$' and value <> '{MISSING}'"""


def spellings(by: Dimension, values: Iterable[str]) -> list[str]:
    """The values that are meant by those that someone asks for."""
    return [one for value in values for one in {value, SYNONYMS.get(value.lower(), value) if by.field else value}]


def has_any(by: Dimension, values: Sequence[str], param: str) -> Sql:
    """Whether the ticket `t`, or for a field its label `a`, has one of these values, in any letter case."""
    json, params = raw(by, param)
    wanted = f"array(select lower(one) from unnest(cast(:{param}_values as text[])) one)"
    sql = f"exists ({values_in(json)} and lower(value) = any({wanted}))"
    if MISSING in values:
        sql = f"({sql} or not exists ({values_in(json)}))"
    return sql, params | {f"{param}_values": spellings(by, values)}


def is_in(chosen: Mapping[str, Sequence[str]], *, field: bool = False) -> Sql:
    """Whether it has one of the values of every name."""
    named = [(Dimension(name, field), values) for name, values in chosen.items()]
    return all_of([has_any(by, values, f"{by.kind}_{place}") for place, (by, values) in enumerate(named)])


def all_of(parts: Sequence[Sql]) -> Sql:
    params = {key: value for _, some in parts for key, value in some.items()}
    return " and ".join(sql for sql, _ in parts) or "true", params
