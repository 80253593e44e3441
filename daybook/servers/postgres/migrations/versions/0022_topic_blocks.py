"""Tickets' topics are kept in arrays, which take a ninth of the space."""

from alembic import op

revision = "0022"
down_revision = "0021"

_TOPIC_OF = """(select m.topic_ids[o.seq - m.low + 1] as topic_id from daybook.topic_blocks m
                where m.batch_id = o.batch_id and m.low = o.seq - (o.seq - 1) % 100 offset 0)"""
_STATEMENTS = f"""
    create table daybook.topic_blocks (
        batch_id bigint, low bigint, topic_ids integer[] not null, fits real[] not null, primary key (batch_id, low));
    insert into daybook.topic_blocks
    select b.batch_id, low, topic_ids, fits
    from (select distinct batch_id, seq - (seq - 1) % 100 as low from daybook.ticket_topics order by 1, 2) b,
         lateral (select array_agg(topic_id order by place) as topic_ids, array_agg(fit order by place) as fits
                  from generate_series(low, low + 99) place
                  left join (select * from daybook.ticket_topics
                             where batch_id = b.batch_id and seq between low and low + 99 offset 0) m
                  on m.seq = place) arrays;
    create or replace view daybook.results as
    select batch_key, job, window_start, ad_hoc, ticket_id, created_at, channel, language, text, extra, input_hash,
           category, urgency, reason, confidence, labeller, labelled_by, prompt_version, degraded, labelled_at,
           batch_id, seq,
           (select (select coalesce(merged_into, id) from daybook.topic_list where id = m.topic_id)
            from {_TOPIC_OF} m) as topic_id,
           (select (select (select title from daybook.topics where topic_id = coalesce(p.merged_into, p.id))
                    from daybook.topic_list p where id = m.topic_id)
            from {_TOPIC_OF} m) as topic,
           llm_category, fields, parent_category
    from daybook.outcomes o
    where state = 'classified';
    drop table daybook.ticket_topics
"""


def upgrade() -> None:
    for statement in _STATEMENTS.split(";"):
        op.execute(statement)
