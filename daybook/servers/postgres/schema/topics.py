"""Topics, their tickets and their history."""

from sqlalchemy import ARRAY, REAL, BigInteger, Column, Float, Index, Integer, LargeBinary, Table, Text

from daybook.servers.postgres.schema.columns import Moment, counters, flag, key, metadata, required, serial

topics = Table(
    "topic_list",
    metadata,
    serial(),
    required("job", Text),
    required("first_batch_id", BigInteger),
    required("seen_at", Moment),  # the end of the latest window that had it
    Column("name", Text),  # from a person; it outranks the title
    Column("title", Text),
    flag("shown"),  # in a digest, so its title stays
    Column("source_batches", ARRAY(BigInteger)),  # with the next, the tickets whose erasure takes the title along
    Column("source_tickets", ARRAY(Text)),
    Column("borrowed", ARRAY(Text)),  # the title's words that those tickets hold
    flag("muted"),
    Column("merged_into", BigInteger),  # never a topic that is itself merged
    required("space", Text),  # what made the vectors
    Column("centre", LargeBinary),  # 16-bit floats; null once the topic has retired
    required("category", Text),
    required("size", Integer),  # how many tickets have shaped the centre
    Index("topic_list_by_job", "job", "seen_at"),
)

# Tickets' topics, from the `seq` `low` on. A ticket without a topic has a null in both arrays, or lies past their end.
topic_blocks = Table(
    "topic_blocks",
    metadata,
    key("batch_id", BigInteger),
    key("low", BigInteger),
    required("topic_ids", ARRAY(Integer)),
    required("fits", ARRAY(REAL)),
)

# How far a batch has been grouped.
groupings = Table(
    "groupings",
    metadata,
    key("batch_id", BigInteger),
    *counters("fencing_token", "grouped_seq"),
    *counters("attempt", "tries"),  # tries that have not ended well, in that run
    *counters("newest_topic"),  # its tickets could get no later topic than this
    flag("compared"),  # its usual levels are final: further earlier windows change nothing
)

topic_counts = Table(
    "topic_counts",
    metadata,
    key("batch_id", BigInteger),
    key("topic_id", BigInteger),
    key("category", Text),
    required("tickets", BigInteger),
)

# Of topics that are not merged into another.
topic_levels = Table(
    "topic_levels",
    metadata,
    key("batch_id", BigInteger),
    key("topic_id", BigInteger),
    required("usual", Float(24)),
    required("rises_at", BigInteger),  # the least count that is rising
    flag("unknown"),  # earlier windows had next to nothing like it
)
