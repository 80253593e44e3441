"""Every later change reaches the outputs, and helpdesks get only what was asked for."""

import json
import re
from contextlib import AsyncExitStack
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from daybook.batch.sending import send
from daybook.board.serve import serving
from daybook.common.signals import Stop
from daybook.corrections.apply import Correction
from daybook.errors import ConfigError
from tests.outputs.receivers import AGENTS_TAG, Hook, Zendesk
from tests.outputs.support import MANUAL, NEXT_DAY, assert_all_hold, correct, delivered, fill, use
from tests.outputs.tables import Table
from tests.support.fields import fields_of, with_fields
from tests.support.world import DAY, midnight, until
from tests.topics.desk import ENGLISH


@pytest.fixture
async def targets(app, tmp_path, monkeypatch):
    del app.job["notify"]
    async with AsyncExitStack() as stack:
        every = (Table("sqlite", f"sqlite:///{tmp_path}/labels.db"), Hook(), Zendesk())
        use(app, *[await stack.enter_async_context(target.running(monkeypatch)) for target in every])
        yield every


async def test_labels_follow_edits_moves_renames_and_erasure(app, world, targets):
    table, hook, desk = targets
    app.job["outputs"][0]["include"] = ["text", "reason"]
    rows = fill(world, 6) + fill(world, 2, NEXT_DAY)
    later = (midnight(NEXT_DAY) + timedelta(days=2)).isoformat()

    async def assert_followed():
        await delivered(app, app.job["name"])
        await assert_all_hold(app, targets)

    await app.start()
    await app.run()
    await app.run((midnight(DAY), midnight(DAY) + timedelta(hours=1)))  # ad hoc, and so not delivered
    await assert_followed()
    assert "code word" not in json.dumps(hook.bodies) and "customer says" not in json.dumps(hook.bodies)

    rows[0] |= {"text": "Now it is about my parcel", "sourceUpdatedAt": later}
    rows[1] |= {"text": "", "sourceUpdatedAt": later}  # filtered from now on
    await app.run(reread=True)
    await assert_followed()
    assert ("1", "shipping") in await desk.held() and desk.tags["2"] == {AGENTS_TAG}

    moved = rows[2] | {"createdAt": (at := midnight(NEXT_DAY)).isoformat(), "sourceUpdatedAt": later}
    world.rows[2] = (at, moved)
    await app.run(NEXT_DAY)
    await assert_followed()
    assert await table.run("select batch_key from daybook_labels where ticket_id = '3'") == [(app.key(NEXT_DAY),)]
    assert {"ticket_id": "3", "moved": True} in [gone for body in hook.bodies for gone in body["removed"]]

    app.job["classify"]["categories"]["delivery"] = app.job["classify"]["categories"].pop("shipping")
    app.save()
    assert (await app.cli("reclassify", app.name, "--rename", "shipping=delivery", "--yes")).status == 0
    await assert_followed()

    world.label = lambda text: "other"
    await (await app.client.backfill(app.name, DAY, DAY, fresh=True)).wait()
    await assert_followed()
    assert ("4", "other") in await desk.held()

    writes = desk.writes
    assert "until a worker has reached them: sqlite. " in (await app.cli("forget", app.name, "4")).out
    await assert_followed()
    kept = await table.run("select ticket_id from daybook_labels where text <> '' or reason is not null")
    assert ("5",) in kept and ("4",) not in kept and desk.writes == writes

    async def renamed():  # an amendment may be on its way
        return (await app.cli("rename", app.name, new)).status == 0

    new = f"{app.name}-new"
    await until(renamed)
    (app.folder / "jobs" / f"{app.name}.yaml").unlink()
    app.job["name"] = new
    app.save()
    await assert_followed()
    keys = {f"{new}:{DAY}", f"{new}:{NEXT_DAY}"}
    assert {key for (key,) in await table.run("select batch_key from daybook_labels")} == keys
    assert {key for key, _ in hook.rows} == keys and desk.writes == writes

    await table.run("drop table daybook_labels")
    assert (await app.cli("correct", new, "5", "bug")).status == 0
    await assert_followed()

    app.job["outputs"][0]["dry_run"] = True
    app.save()
    await app.client.outputs.wait_for_workers(app.client.jobs.file(new))
    assert "no longer writes: sqlite. " in (await app.cli("forget", new, "5")).out


async def test_two_levels_and_a_field_that_is_added_later_reach_every_output_and_the_manuals_plug_in(
    app, world, targets, tmp_path, monkeypatch
):
    table, hook, desk = targets
    code, declaration = (re.search(rf"```{kind}\n(.*?)```", MANUAL, re.DOTALL)[1] for kind in ("python", "toml"))
    (tmp_path / "daybook_folder.py").write_text(code)
    (info := tmp_path / "daybook_folder-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: daybook-folder\nVersion: 1\n")
    (info / "entry_points.txt").write_text(declaration.replace("project.entry-points.", "").replace('"', ""))
    monkeypatch.syspath_prepend(tmp_path)
    app.job["outputs"].append({"type": "folder", "path": "labels", "dry_run": True})
    app.job["classify"]["categories"]["billing"] = {"invoice": "A bill", "refund": "Money back"}
    world.label = lambda text: "billing/invoice"
    fill(world, 1)

    async def checked():
        return (await app.cli("check", app.name, "--day", DAY, "--no-channels")).out

    app.save()
    assert re.search(r"folder: unexpected FileNotFoundError in daybook_folder, line \d+", await checked())
    (folder := tmp_path / "jobs" / "labels").mkdir()
    assert "the folder has 0 files. It has dry_run, so it gets no labels" in await checked()
    del app.job["outputs"][-1]["dry_run"]
    await app.start()
    await app.run()
    await delivered(app)

    app.job["outputs"][2] |= {"tags": ["parent_category", "areas", "churn"], "fields": {"mood": 78}}
    with_fields(app)
    await app.run(reclassify=True)
    assert {(state.delivered, state.owed) for state in await delivered(app)} == {(1, 0)}
    fields = {"mood": "calm", "areas": ["money"], "churn": True}
    assert await fields_of(app) == {"1": fields}
    [(parent, stored)] = await table.run("select parent_category, fields from daybook_labels")
    assert (parent, json.loads(stored)) == ("billing", fields)
    for label in (hook.rows[app.key(), "1"], json.loads((folder / "1.json").read_text())):
        assert (label["category"], label["parent_category"], label["fields"]) == ("billing/invoice", "billing", fields)
    assert desk.tags["1"] == {AGENTS_TAG, "daybook_billing", "daybook_areas_money", "daybook_churn"}
    assert desk.values["1"] == {78: "calm"}


async def test_topics_follow_a_merge_and_a_new_title(app, world, targets):
    table, *_ = targets
    app.job |= {"topics": {}, "outputs": [app.job["outputs"][0] | {"include": ["topic"], "page_size": 500}]}
    for number, row in enumerate(fill(world, 90)):
        wordings = ENGLISH[("vat", "photo", "late")[number % 3]].split(" / ")
        row["text"] = " ".join(options[number // 3 % len(options)] for options in (w.split("|") for w in wordings))
    await app.start()
    await app.run()
    await delivered(app)
    first, second, *_ = [topic.id for topic in (await app.client.topics.between(app.name, DAY)).topics]
    for change in (
        app.client.topics.merge(app.name, [second], into=first),
        app.client.topics.rename(app.name, first, "Both"),
    ):
        await change
        await delivered(app)
        expected = sorted(map(tuple, await app.sql("select ticket_id, topic_id, topic from daybook.results")))
        assert sorted(await table.run("select ticket_id, topic_id, topic from daybook_labels")) == expected
    assert "Both" in {topic for *_, topic in expected}


async def test_a_helpdesk_gets_the_past_only_when_asked_and_its_own_writes_are_no_edit(app, world, targets, http):
    table, _, desk = targets
    rows, outputs = fill(world, 4) + fill(world, 2, NEXT_DAY), app.job.pop("outputs")
    desk.closed, desk.deleted = {"2"}, {"3"}
    app.job |= {"schedule": {"cron": "0 0 1 1 *"}, "revision": {"look_back": "1d"}}
    app.job["notify"] = [{"type": "webhook", "url_env": "HOOK_URL"}]
    await app.start()
    await app.run()
    assert await app.sql("select 1 from daybook.output_marks union all select 1 from daybook.output_batches") == []

    writing = {"tags": ["category", "urgency"], "fields": {"category": 77}}
    app.job["outputs"] = [outputs[0], outputs[2] | writing | {"dry_run": True}]
    app.save()
    dry = await app.cli("deliver", app.name, "--day", DAY, "--output", "zendesk", "--dry-run")
    assert "1  daybook_billing, daybook_urgency_low, 77 = billing" in dry.out and "4 labels would" in dry.out
    del app.job["outputs"][1]["dry_run"]
    app.save()
    await (await app.client.backfill(app.name, NEXT_DAY, NEXT_DAY)).wait()
    assert [state.state for state in await delivered(app)] == ["delivered", "not_asked"] * 2
    app.job["outputs"][1]["dry_run"] = True
    app.save()
    assert (await app.cli("deliver", app.name, "--day", DAY)).status == 0  # before the worker has seen the edit
    await assert_all_hold(app, [table])
    assert not desk.writes
    assert (await app.cli("verify", app.name, "--from", DAY, "--to", NEXT_DAY)).status == 0

    del app.job["outputs"][1]["dry_run"]
    app.save()
    assert (await app.cli("deliver", app.name, "--day", DAY)).status == 0
    assert [desk.values[ticket] for ticket in "124"] == [{77: "billing"}, {}, {77: "billing"}]
    shown = (await app.cli("show", app.key())).out
    assert "Skipped at zendesk: 1 closed, such as 2." in shown
    async with serving(app.client, port=0) as url:
        page = (await http.request("the board", "GET", f"{url.rstrip('/')}/batches/{app.key()}")).text
    assert "zendesk delivered 2 2 0" in " ".join(re.findall(r"\w+", re.sub(r"<[^>]*>", " ", page)))
    view = "select delivered, skipped, owed from daybook.outputs where output = 'zendesk' order by window_start"
    assert await app.sql(view) == [(2, 2, 0), (0, 0, 0)]

    await correct(app, "1", "bug")
    await delivered(app)
    assert desk.tags["1"] == {AGENTS_TAG, "daybook_bug", "daybook_urgency_low"}
    calls, writes = len(world.calls), desk.writes
    notices, written_at = await app.sql("select id from daybook.notices"), datetime.now(UTC)
    for row in rows:  # as each write does
        row["sourceUpdatedAt"] = written_at.isoformat()
    await (await app.client.temporal()).execute_workflow("Revise", app.name, id=app.name, task_queue=app.name)
    assert await app.sql("select distinct source_updated_at from daybook.outcomes") == [(written_at,)]
    assert set((await app.statuses()).values()) == {"completed"}
    await delivered(app)
    assert (len(world.calls), desk.writes) == (calls, writes)
    assert set(await app.sql("select id from daybook.notices")) == set(notices)
    assert await app.client.labels.flagged(app.name) == []
    with pytest.raises(ConfigError, match="It has: sqlite, zendesk"):
        await app.client.outputs.deliver(app.name, output="zendsk")


async def test_a_worker_that_wakes_up_late_leaves_the_newer_label(app, world, targets, http):
    _, hook, _ = targets
    app.job["outputs"] = [app.job["outputs"][1]]
    fill(world, 1)
    await app.start(worker=False)
    runtime = replace(await app.add_worker(), db=app.client.db, http=http)
    await app.run()
    await delivered(app)
    await app.workers.aclose()
    take, frozen = hook.accepts, []

    async def overtaken(request):
        """While the first page is on its way, another worker delivers a newer label."""
        if not frozen:
            frozen.append(request)
            await correct(app, "1", "bug")
            await send(runtime, app.name, "webhook", Stop())
        return await take(request)

    hook.accepts = overtaken
    await correct(app, "1", "other")
    await send(runtime, app.name, "webhook", Stop())
    assert await hook.held() == [("1", "other")]  # this receiver ignores versions
    assert hook.bodies[-1]["version"] < hook.bodies[-2]["version"]
    await send(runtime, app.name, "webhook", Stop())
    assert await hook.held() == [("1", "bug")]


async def test_show_and_verify_name_an_output_that_writes_nothing(app, world, targets):
    app.job["outputs"] = [app.job["outputs"][1] | {"name": "lake", "dry_run": True}]
    world.fill(2)
    await app.start()
    await app.run()

    for command in (("show", app.key()), ("verify", app.name, "--day", DAY, "--no-source")):
        shown = await app.cli(*command)
        assert (shown.status, "Output lake: it has dry_run, so it gets no labels." in shown.out) == (0, True)
    assert (await app.cli("show", app.key(), "--json")).json["dry_run_outputs"] == ["lake"]


async def test_a_job_waits_rather_than_write_the_tags_of_another(app, world, targets):
    *_, desk = targets
    app.job |= {"outputs": app.job["outputs"][2:], "notify": [{"type": "webhook", "url_env": "HOOK_URL"}]}
    second = app.job | {"name": f"{app.name}-2", "outputs": [app.job["outputs"][0] | {"base_url": f"{desk.url}/"}]}
    fill(world, 1)
    app.save(second)
    await app.start()
    await app.run()
    await delivered(app)

    await app.client.run(second["name"], DAY)
    await app.client.labels.correct(second["name"], [Correction("1", "bug")])
    [state] = await delivered(app, second["name"])
    assert state.owed == 1 and f"job {app.name} writes the tag daybook_billing" in state.error
    assert "another tag_prefix" in (await until(lambda: world.sent("alert")))[0]["error"]
    assert desk.tags["1"] == {AGENTS_TAG, "daybook_billing"}

    second["outputs"][0]["tag_prefix"] = "daybook_2_"
    app.save(second)
    assert (await app.cli("deliver", second["name"])).status == 0
    assert desk.tags["1"] == {AGENTS_TAG, "daybook_billing", "daybook_2_bug"}

    (app.folder / "jobs" / f"{app.name}.yaml").unlink()  # a job that is retired gives its tags up
    del second["outputs"][0]["tag_prefix"]
    app.save(second)
    assert (await app.cli("deliver", second["name"])).status == 0
    assert desk.tags["1"] == {AGENTS_TAG, "daybook_billing", "daybook_bug"}


async def test_an_output_that_was_down_while_its_job_was_renamed_is_said_to_have_recovered(app, world, targets):
    _, hook, _ = targets
    app.job |= {"outputs": [app.job["outputs"][1]], "notify": [{"type": "webhook", "url_env": "HOOK_URL"}]}
    fill(world, 1)
    await app.start()
    await app.run()
    await delivered(app)
    hook.break_login()
    new = f"{app.name}-new"
    assert (await app.cli("rename", app.name, new)).status == 0
    await delivered(app, new)
    await until(lambda: world.sent("alert"))
    hook.repair_login()
    await delivered(app, new)
    assert await app.sql("select body ->> 'output' from daybook.notices where type = 'recovery'") == [("webhook",)]
