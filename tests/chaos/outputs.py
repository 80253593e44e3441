"""A webhook and a table as outputs. Both must end with exactly the present labels."""

from base64 import b64encode

from tests.support.world import reply, until

OUTPUTS = [
    {"type": "webhook", "url_env": "LABELS_URL", "secret_env": "LABELS_SECRET", "page_size": 100},
    {"type": "sql", "url_env": "WAREHOUSE_URL", "table": "public.labels", "page_size": 100},
]
_LABELS = "select batch_key, ticket_id, category, cast(fields as jsonb), topic_id from {}"


class Receiver:
    """Does what docs/outputs.md asks of a webhook's receiver."""

    def __init__(self):
        self.stored = {}  # (batch key, ticket id): (version, label)
        self.before = self.after = None  # faults, on both sides of storing a page

    def variables(self, world, database_url):
        secret = "whsec_" + b64encode(b"the secret of the receiver").decode()
        return {"LABELS_URL": f"{world.url}/labels", "LABELS_SECRET": secret, "WAREHOUSE_URL": database_url}

    async def take(self, request):
        page = await request.json()
        if (fault := await self.before(request)) is not None:
            return fault
        changes = {label["ticket_id"]: label for label in page["labels"]}
        changes |= {removed["ticket_id"]: None for removed in page["removed"]}
        for ticket_id, label in changes.items():
            key = page["batch_key"], ticket_id
            if key not in self.stored or self.stored[key][0] <= page["version"]:
                self.stored.pop(key, None)
                if label:
                    self.stored[key] = page["version"], label
        fault = await self.after(request)
        return reply(200) if fault is None else fault

    async def check(self, app):
        """Nobody asks for a delivery: the workers must get there by themselves."""

        async def nothing_is_owed():
            return not await app.sql("select from daybook.outputs where state <> 'delivered'")

        await until(nothing_is_owed, 150)
        present = _by_ticket(await app.sql(_LABELS.format("daybook.results")))
        received = {
            key: (label["category"], label["fields"], label["topic_id"]) for key, (_, label) in self.stored.items()
        }
        table = _by_ticket(await app.sql(_LABELS.format("public.labels")))
        for name, labels in (("webhook", received), ("sql", table)):
            wrong = [(key, labels.get(key)) for key in labels | present if labels.get(key) != present.get(key)]
            assert not wrong, f"the {name} output has {wrong[:10]}"
        delivered = dict(await app.sql("select output, sum(delivered) from daybook.outputs group by 1"))
        assert delivered == {"webhook": len(present), "sql": len(present)}


def _by_ticket(rows):
    return {row[:2]: row[2:] for row in rows}
