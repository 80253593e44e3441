from datetime import UTC, datetime

import pytest

from daybook.batch.opening import open_batch
from daybook.errors import Superseded
from daybook.jobs.files import JobFolder
from daybook.messages import Opening, Request


async def test_a_worker_that_wakes_up_late_does_not_end_a_later_run(app):
    await app.start(worker=False)
    job = JobFolder(app.folder / "jobs").get(app.name)

    async def opened(token):
        opening = Opening(request=Request.of(app.key()), token=token, temporal_run_id="run", now=datetime.now(UTC))
        async with app.client.db.begin() as tx:
            return (await open_batch(tx, job, opening, None)).run.attempt

    assert [await opened(token) for token in ("first", "first", "second", "second")] == [1, 1, 2, 2]
    with pytest.raises(Superseded):
        await opened("first")
    assert await app.sql("select status from daybook.runs order by attempt") == [("crashed",), ("running",)]
