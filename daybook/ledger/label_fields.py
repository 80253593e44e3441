"""The further fields of labels, in SQL.

A field's answers are stored under its name and version, apart from the prompt version. So a new or changed field makes
stale only itself, and a label's category stands while its fields are redone.
"""

from collections.abc import Mapping

from daybook.common.label_fields import Fields, answer_keys
from daybook.common.tickets import FieldValue
from daybook.ledger.tickets import SAME_TICKET

# All of this takes `params`. A job without fields pays nothing for each ticket.
HAS_FIELDS = "cardinality(cast(:field_keys as text[])) > 0"
# SQL for whether the answers {0} leave no field out.
COMPLETE = "coalesce({0}, '{{}}') ?& cast(:field_keys as text[])"
# SQL for whether the job no longer has the field named {0}.
_REMOVED = "not cast(:field_values as jsonb) ? {0}"
_NAME = "split_part(key, ':', 1)"
# SQL for the answers {0} and, over them, a label's earlier ones {1}: those to the fields as they are now, and the
# earlier ones to fields that have been removed.
MERGED = f"""
    (select jsonb_object_agg(key, value) from jsonb_each(coalesce({{0}}, '{{{{}}}}') || coalesce({{1}}, '{{{{}}}}'))
     where key = any(cast(:field_keys as text[])) or ({{1}} ? key and {_REMOVED.format(_NAME)}))
"""
# SQL for the corrections that hold for a ticket `t` with the answers {0}, by field. One lapses with its value, and
# that of a removed field stays for as long as the answer that it corrects.
CORRECTED = f"""
    select jsonb_object_agg(field, value) from (
        select distinct on (field) field, value from daybook.field_corrections c
        where job = :job and ticket_id = t.ticket_id and not undone
          and (select true from daybook.field_corrections where job = :job limit 1)
          and {SAME_TICKET}
        order by field, number desc) c
    where case when {_REMOVED.format("field")} then field in (select {_NAME} from jsonb_object_keys({{0}}) key)
               else cast(:field_values as jsonb) -> field @> value
                    and (jsonb_typeof(value) = 'array') = (field = any(cast(:list_fields as text[]))) end
"""
# SQL for the fields of a ticket `t` by name: the answers {0}, and over them its corrections.
SHOWN = f"""
    nullif(coalesce((select jsonb_object_agg({_NAME}, value) from jsonb_each({{0}})), '{{{{}}}}')
           || coalesce(({CORRECTED}), '{{{{}}}}'), '{{{{}}}}')
"""


def params(fields: Fields) -> dict[str, object]:
    return {
        "field_keys": list(answer_keys(fields).values()),
        "field_values": {name: [True, False] if field.yes_no else field.values for name, field in fields.items()},
        "list_fields": [name for name, field in fields.items() if field.any_of],
    }


def by_key(keys: Mapping[str, str], values: Mapping[str, FieldValue] | None) -> dict[str, FieldValue] | None:
    """Answers as they are stored. `keys` are the `answer_keys`."""
    return {keys[name]: value for name, value in values.items()} if values else None


def by_name(keys: Mapping[str, str], stored: Mapping[str, FieldValue] | None) -> dict[str, FieldValue] | None:
    return {name: stored[key] for name, key in keys.items() if key in stored} or None if stored else None
