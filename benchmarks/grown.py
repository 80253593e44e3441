"""A day on a database that holds five million results, and as many answers of the same model."""

from benchmarks.figures import Figures, Options, heading, row
from benchmarks.harness import embedded, installed
from daybook.ledger.search_index import BLOCKS
from tests.support.servers import sql

BATCHES = 50
# Days before the first completed one, made of the stored texts and labels under new ids and hashes. The ids
# sort before the stand-in's, as older tickets' do, and never equal one.
FILL = """
    set work_mem = '256MB';
    create temp table seen as
    select row_number() over () - 1 as place, channel, language, text, labeller_id, category, urgency, reason
    from daybook.tickets join daybook.labels using (batch_id, seq) where state = 'classified';
    create temp table earlier (id bigint, window_start timestamptz);
    with added as (
        insert into daybook.ledger (batch_key, job, window_start, window_end, status, definition, attempt, classified,
                                    completed_at)
        select job || ':' || cast(right(batch_key, 10) as date) - n, job, window_start - n * interval '24 h',
               window_end - n * interval '24 h', status, definition, 1, {size}, completed_at
        from (select * from daybook.ledger where status = 'completed' and not ad_hoc order by window_start limit 1) l,
             generate_series({batches} + 30, 31, -1) n
        returning id, window_start)
    insert into earlier select * from added;
    insert into daybook.reads (batch_id, done, fetched, last_seq) select id, true, {size}, {size} from earlier;
    analyze seen, earlier;
    create temp view made as
    select id, window_start, seq, substr(sha256(int8send(id * {size} + seq)), 1, 16) as text_hash, seen.*
    from (select id, window_start, generate_series(1, {size}) as seq from earlier offset 0) numbers
    join seen on place = seq % (select count(*) from seen);
    insert into daybook.tickets (batch_id, seq, created_at, source_updated_at, ticket_id, channel, language,
                                 text_hash, text)
    select id, seq, window_start, window_start, 'S-' || id * {size} + seq, channel, language, text_hash, text from made;
    insert into daybook.labels (batch_id, seq, labeller_id, state, category, urgency, reason)
    select id, seq, labeller_id, 'classified', category, urgency, reason from made;
    insert into daybook.answers (labeller_id, text_hash, state, category, urgency, reason)
    select labeller_id, text_hash, 'classified', category, urgency, reason from made;
    vacuum analyze;
    checkpoint
"""
# They count as indexed for search, or Housekeep would index them all during the measurement.
AS_INDEXED = f"""
    with bloom as (insert into daybook.blooms (bits) values (decode('ff', 'hex')) returning id)
    insert into daybook.bloom_blocks (batch_id, low, high, bloom_id)
    select r.batch_id, span.low, span.high, bloom.id from daybook.reads r, {BLOCKS}, bloom on conflict do nothing
"""


def grow(database: str, size: int) -> int:
    """Returns how many results it has added."""
    sql(database, *FILL.format(batches=BATCHES, size=size).split(";"))
    for table in ("tickets", "labels", "answers"):
        assert sql(database, f"select count(*) from daybook.{table}")[0][0] > BATCHES * size
    return BATCHES * size


def main(options: Options) -> None:
    size = options.size(100_000)
    with embedded() as servers:

        def on_empty() -> Figures:
            with installed(servers) as app:
                return app.day(app.warm(app.job()), size)

        empty = options.median(on_empty)
        with installed(servers) as app:
            jobs = [job := app.warm(app.job())]
            results = grow(app.database, size)
            sql(app.database, AS_INDEXED)
            held = app.value("select pg_size_pretty(pg_database_size(current_database()))")
            grown = options.median(lambda: app.day(jobs.pop() if jobs else app.job(), size))
            status = app.cli("status", expect=job)
    heading(f"A day of {size:,} tickets", "to an empty database")
    for name, day in {"an empty database": empty, f"{results:,} results in {held}": grown}.items():
        row(name, day["rate"], "tickets/s", empty["rate"], note=f"PostgreSQL {day['PostgreSQL µs']:,.0f} µs a ticket")
    row("daybook status, on the grown one", status, "s", under=1)
