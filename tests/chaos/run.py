"""A seeded run of faults against three real workers, and the promises that must outlive it."""

import asyncio
import os
import random
import signal
import time
from collections import Counter
from contextlib import AsyncExitStack, suppress
from datetime import date, timedelta
from functools import partial
from unittest.mock import patch

from aiohttp import web

from daybook import DaybookError
from daybook.keys import BatchKey
from daybook_cli.embedded.postgres import Postgres
from daybook_cli.embedded.temporal import Temporal
from tests.chaos import helpdesk, topics
from tests.chaos.outputs import OUTPUTS, Receiver
from tests.support.app import App, variables
from tests.support.fields import with_fields
from tests.support.relay import Relay
from tests.support.servers import started
from tests.support.world import World, reply, until

CONCURRENCY, BATCH_SIZE, TICKETS, TOKENS = 4, 10, 500, 50_000
CRASHES = {"kill": 3, "freeze": 2, "temporal": 1, "postgres": 1, "postgres frozen": 1, "commit": 10}
BAD_REPLIES = {"429": 10, "5xx": 16, "reset": 10, "hang": 6}
SERVICES = {"page": 3, "model": 7, "hook": 1, "labels": 1, "labels stored": 1}  # which of them gives a bad reply
JOB_FILE = {"file edited": 3, "file broken": 3, "file away": 3}
REQUESTS = {"reread": 4, "low approval": 4, "cancel": 3, "request with no worker": 1}
WEIGHTS = CRASHES | BAD_REPLIES | JOB_FILE | REQUESTS | dict.fromkeys(helpdesk.FAULTS, 14)


class Chaos:
    def __init__(self, seed, app, world, postgres, temporal, relay, receiver):
        self.random, self.app, self.world, self.relay = random.Random(seed), app, world, relay
        self.servers = {"postgres": postgres, "temporal": temporal}
        self.workers, self.frozen, self.waking = [], set(), []
        self.restarts, self.terminated = asyncio.Lock(), 0
        self.armed = {service: [] for service in SERVICES}
        self.done, self.limits = Counter(), {}
        self.helpdesk = helpdesk.Helpdesk(world, self.random)
        self.cut_short = 0  # calls that were in flight, or answered and perhaps unsaved, when a worker was stopped
        self.receiver, world.before = receiver, self._answer_badly
        receiver.before, receiver.after = partial(world.before, "labels"), partial(world.before, "labels stored")
        relay.on_cut = lambda: self.done.update(["commit"])

    async def _answer_badly(self, service, request):
        if not self.armed[service]:
            return None
        self.done[fault := self.armed[service].pop()] += 1
        if fault == "429":
            return reply(429, Retry_After="0.3")
        if fault == "hang":
            await asyncio.sleep(4)
        if fault in ("hang", "reset") and request.transport:
            request.transport.abort()
        return reply(self.random.choice([500, 502, 503]))

    async def supervise(self):
        """Keep three workers running, as systemd would."""
        while True:
            async with self.restarts:
                self.workers = [worker for worker in self.workers if worker.returncode is None]
                with (self.app.folder / "workers.log").open("ab") as log:
                    while len(self.workers) < 3:
                        self.workers.append(await self.app.spawn("worker", stdout=log, stderr=log))
            await asyncio.sleep(0.1)

    async def inflict(self, fault):
        awake = [worker for worker in self.workers if worker not in self.frozen]
        if fault in BAD_REPLIES:
            self.armed[self.random.choices(list(SERVICES), SERVICES.values())[0]].append(fault)
            return
        if fault == "commit":
            self.relay.armed += 1
            return
        if fault in helpdesk.FAULTS:
            self.helpdesk.inflict(fault)
        elif fault in JOB_FILE:
            await self._disturb_file(fault)
        elif fault in REQUESTS:
            await self._request(fault)
        elif fault == "postgres frozen":
            self.relay.flowing.clear()
            await asyncio.sleep(self.random.choice([3, 18]))
            self.relay.flowing.set()
        elif fault in self.servers:
            await asyncio.to_thread(self._crash, self.servers[fault])
        elif len(awake) < 2:
            return
        elif fault == "kill":
            _signal(worker := self.random.choice(awake), signal.SIGKILL)
            await worker.wait()
        else:
            self.waking.append(asyncio.create_task(self._freeze(self.random.choice(awake))))
        self.cut_short += CONCURRENCY * (fault in ("kill", "freeze", "postgres frozen"))
        self.done[fault] += 1

    async def _disturb_file(self, fault):
        if fault == "file edited":
            self.app.job["source"] |= {
                "page_size": self.random.choice([20, 25, 40]),
                "concurrency": self.random.choice([1, 3, 4, 4]),
            }
        elif fault == "file broken":
            self.app.save(self.app.job | {"budgett": {}})
        else:
            (self.app.folder / "jobs" / f"{self.app.name}.yaml").unlink()
        await asyncio.sleep(0.3)
        self.app.save()

    async def _request(self, fault):
        day, client = self.random.choice(self.helpdesk.days[-4:]), self.app.client
        with suppress(DaybookError):  # a server is away, or there is nothing to cancel
            if fault == "cancel":
                await client.batch(self.app.key(day)).cancel()
            elif fault == "low approval":
                await client.start(self.app.name, day, hard_tokens=self.random.randint(1, TOKENS))
            elif fault == "reread":
                await client.start(self.app.name, day, reread=True)
            else:
                async with self.restarts:
                    await self._terminate_workers()
                    self.limits[day] += TOKENS
                    await client.start(self.app.name, day, hard_tokens=self.limits[day])
                    await client.start(self.app.name, day, hard_tokens=1, reread=True)

    async def _terminate_workers(self):
        awake = [worker for worker in self.workers if worker not in self.frozen]
        for worker in awake:
            _signal(worker, signal.SIGTERM)
        self.terminated += len(awake)
        await asyncio.gather(*(worker.wait() for worker in awake))

    def _crash(self, server):
        os.kill(server.pid, signal.SIGQUIT if isinstance(server, Postgres) else signal.SIGKILL)
        while server.alive():
            time.sleep(0.05)
        server.stop()
        server.start()

    async def _freeze(self, worker):
        self.frozen.add(worker)
        _signal(worker, signal.SIGSTOP)
        await asyncio.sleep(self.random.choice([3, 18, 25]))  # on both sides of the 15 s after which it counts as dead
        _signal(worker, signal.SIGCONT)
        self.frozen.remove(worker)

    async def drive(self, days, enough):
        while not enough.is_set():
            self.limits[day := next(days)] = TOKENS
            self.helpdesk.fill(day, TICKETS)
            await self._complete(day)

    async def _complete(self, day, **options):
        """As an operator would: resuming what fails, and raising a limit that pauses."""
        key, stored = self.app.key(day), None
        while stored is None:
            try:
                outcome = await self.app.run(day, hard_tokens=self.limits[day], **options)
                if outcome.status == "completed":
                    stored = await self.app.sql(
                        "select ticket_id from daybook.outcomes where batch_key = :key", key=key
                    )
                self.limits[day] += TOKENS * (outcome.status == "paused")
            except DaybookError:
                await asyncio.sleep(0.2)
            assert self.world.tokens_by_batch[key] <= self.limits[day], f"{day} passed its budget"
        self.helpdesk.check_completed(day, [row.ticket_id for row in stored])

    async def check(self):
        app, world = self.app, self.world
        for day in self.helpdesk.days:
            await self._complete(day, reread=day in self.helpdesk.changed_days)
        results = await app.sql("select ticket_id, batch_key, category, fields from daybook.results")
        self.helpdesk.check_results([(ticket_id, BatchKey(key).label, *label) for ticket_id, key, *label in results])
        await self.receiver.check(app)
        with_topic = await topics.check(app)
        await until(lambda: {body["batch_key"] for body in world.sent("digest")} == set(map(app.key, self.limits)), 150)
        for day in self.helpdesk.days:
            await self._check_batch(day)
        await until(self._no_request_is_pending, 150)
        await self._check_processes()
        stretches = {(page["query"]["start"], page["query"]["end"]) for page in world.pages}
        assert len(stretches) > 2 * len(self.limits), "the days were not read in stretches"
        repeated = world.paid.total() - len(world.paid)
        assert repeated <= self.cut_short * BATCH_SIZE, f"{repeated} tickets were paid for again"
        return {
            "faults": dict(self.done),
            "all faults": self.done.total(),
            "batches": len(self.limits),
            "tickets": len(results),
            "tickets with a topic": with_topic,
            "amendments": len({notice["id"] for notice in world.notices if notice["body"]["type"] == "amendment"}),
            "requests": dict(await app.sql("select state, count(*) from daybook.requests group by 1")),
            "paid for again": repeated,
            "could have been in flight": self.cut_short * BATCH_SIZE,
        }

    async def _check_batch(self, day):
        app, key = self.app, self.app.key(day)
        batch, digest = await app.batch(day), await app.client.digest(key)
        [row] = await app.sql(
            """select (select count(*) from daybook.results where batch_key = :key) as results,
                      (select sum(input_tokens + output_tokens + unknown_tokens + reserved_tokens) from daybook.spend
                       where batch_key = :key) as charged,
                      (select max((options #>> '{raised,hard_tokens}')::bigint) from daybook.requests
                       where workflow_id = :key and state = 'applied') as approved,
                      (select (raised ->> 'hard_tokens')::bigint from daybook.ledger
                       where batch_key = :key) as holds""",
            key=key,
        )
        assert (batch.status, batch.fetched, batch.classified) == ("completed", row.results, row.results)
        assert sum(category["count"] for category in digest["categories"]) == row.results
        assert batch.input_tokens + batch.output_tokens <= self.world.tokens_by_batch[key] <= row.charged <= row.holds
        assert row.approved == row.holds <= self.limits[day]
        digests = [notice for notice in self.world.notices if notice["body"]["type"] == "digest"]
        assert len({notice["id"] for notice in digests if notice["body"]["batch_key"] == key}) == 1

    async def _check_processes(self):
        drained = (self.app.folder / "workers.log").read_text().count(" Draining\n")
        assert drained <= self.terminated, "a worker that had started ended by itself"
        left_open = "select query from pg_stat_activity where state like 'idle in%' and xact_start < :before"
        [[now]] = await self.app.sql("select now()")

        async def all_have_ended():
            return not await self.app.sql(left_open, before=now)

        await until(all_have_ended)

    async def _no_request_is_pending(self):
        """Patrol reports those that were lost, once they are a minute old."""
        await self.app.sql("update daybook.requests set asked_at = asked_at - interval '1 min' where state = 'pending'")
        await self.app.client.patrol()
        return not await self.app.client.pending_requests()


def _signal(worker, number):
    with suppress(ProcessLookupError):
        worker.send_signal(number)


async def run(folder, seed, faults):
    """Returns what happened, or fails an assertion. Every kind of fault comes at least once."""
    async with AsyncExitStack() as stack:
        postgres = stack.enter_context(started(Postgres(folder / "postgres")))
        temporal = stack.enter_context(started(Temporal(folder / "temporal", ui=False)))
        receiver = Receiver()
        world = await stack.enter_async_context(World().running(web.post("/labels", receiver.take)))
        relay = await stack.enter_async_context(Relay(postgres.url).running())
        environment = variables("chaos", folder, relay.url, temporal, world) | receiver.variables(world, relay.url)
        stack.enter_context(patch.dict(os.environ, environment))
        app = App("chaos", folder, world)
        stack.push_async_callback(app.close)
        app.job["classify"]["llm"] |= {"concurrency": CONCURRENCY, "batch_size": BATCH_SIZE, "timeout": "3s"}
        app.job["source"] |= {"page_size": 25, "concurrency": 4}
        app.job |= {"topics": {}, "outputs": OUTPUTS}
        with_fields(app)
        world.model_delay, world.edit_choice = 0.15, topics.answer_with_title
        app.job["budget"] = {"hard_tokens": TOKENS, "month_tokens": 10**9}
        await app.start(worker=False)

        chaos, enough = Chaos(seed, app, world, postgres, temporal, relay, receiver), asyncio.Event()
        days = ((date(2024, 1, 1) + timedelta(days=number)).isoformat() for number in range(1000))
        stack.callback(asyncio.create_task(chaos.supervise()).cancel)
        async with asyncio.TaskGroup() as group:
            for _ in range(2):
                group.create_task(chaos.drive(days, enough))
            plan = chaos.random.sample(list(WEIGHTS), len(WEIGHTS))
            while plan or chaos.done.total() < faults:
                # A fault counts only if it meets work, so each pair waits for the model to be asked again.
                calls = len(world.calls)
                await until(lambda calls=calls: len(world.calls) > calls + 1, 120)
                for drawn in chaos.random.choices(list(WEIGHTS), WEIGHTS.values(), k=2):
                    await chaos.inflict(plan.pop() if plan else drawn)
            enough.set()
        relay.armed = 0
        await asyncio.gather(*chaos.waking)
        return await chaos.check()
