"""What must hold of topics. Which ones are found depends on the order of the batches, so no model predicts them."""

TITLE = "What these customers wrote about"


def answer_with_title(choice, tickets):
    """A call without tickets asks for a title."""
    return choice if tickets else choice | {"message": {"role": "assistant", "content": TITLE}}


async def check(app):
    """Returns how many tickets have a topic."""
    counted = await app.sql(
        "select batch_key, topic_id, count(*) from daybook.results where topic_id is not null group by 1, 2"
    )
    totals = await app.sql("select batch_key, topic_id, tickets from daybook.topic_totals where tickets > 0")
    assert not (differing := set(counted) ^ set(totals)), f"topics' totals differ from the results: {differing}"
    counts = {row[:2]: row.count for row in counted}
    for batch in await app.sql("select batch_key, classified from daybook.batches"):
        key = batch.batch_key
        assert sum(row.count for row in counted if row.batch_key == key) > batch.classified / 2, f"{key} lacks topics"
        for topic in (await app.client.digest(key))["topics"]:
            assert topic["count"] == counts[key, topic["id"]], f"the digest of {key} has an old count"
    assert 0 < app.world.calls.count([]) <= len(await app.sql("select from daybook.topics")), "a title was asked twice"
    return sum(counts.values())
