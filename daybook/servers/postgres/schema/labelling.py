"""Answers, those who gave them, and what they cost."""

from sqlalchemy import (
    ARRAY,
    BigInteger,
    Boolean,
    Column,
    Date,
    Float,
    Index,
    Integer,
    LargeBinary,
    Numeric,
    Table,
    Text,
    text,
)
from sqlalchemy.dialects.postgresql import JSONB

from daybook.servers.postgres.schema.columns import (
    LABEL_STATES,
    Moment,
    counters,
    flag,
    key,
    metadata,
    one_of,
    required,
    serial,
    stamp,
)

labellers = Table(
    "labellers",
    metadata,
    key("id", BigInteger),  # a hash of the other columns
    required("kind", Text),  # person, llm, local or rule
    required("name", Text),
    Column("prompt_version", Text),
    Column("degraded", Text),
    Column("batch_id", BigInteger, index=True),  # set where its answers hold for that batch alone
    Column("origins", ARRAY(Text)),  # of an LLM: the servers and settings that its answers count for; null for any
)

answers = Table(
    "answers",
    metadata,
    key("labeller_id", BigInteger),
    key("text_hash", LargeBinary),
    stamp("answered_at"),
    Column("confidence", Float(24)),
    required("state", Text),
    Column("category", Text),
    Column("urgency", Text),
    Column("reason", Text),
    flag("withdrawn"),  # it serves no ticket any more, and the next answer replaces it
    Column("fields", JSONB),  # by name and version; a later answer adds those that are missing
    one_of("answers", "state", *LABEL_STATES),
)

# Texts whose call failed, until they are tried again.
retries = Table(
    "retries",
    metadata,
    key("batch_id", BigInteger),
    key("text_hash", LargeBinary),
    required("attempts", Integer),
    required("retry_at", Moment),
)

past_labels = Table(
    "past_labels",
    metadata,
    serial(),
    required("batch_id", BigInteger),
    required("ticket_id", Text(collation="C")),
    Column("labeller_id", BigInteger),  # null where a pending ticket was corrected
    Column("labelled_at", Moment),
    Column("category", Text),
    Column("urgency", Text),
    stamp("changed_at"),
    required("changed_by", Text),
    required("cause", Text),  # revision, reclassify, correction, undo or rename
    Column("state", Text),  # with `confidence`, kept where a correction replaced it, so that an undo can restore it
    Column("confidence", Float(24)),
    Column("fields", JSONB),
    Column("answered_fields", JSONB),
    Column("stands", Boolean),  # true while only its fields are being redone; the rest then comes back
    Index("past_labels_by_ticket", "ticket_id", "batch_id"),
)

# A ticket's latest that is not undone holds.
corrections = Table(
    "corrections",
    metadata,
    key("job", Text),
    key("ticket_id", Text(collation="C")),
    key("number", BigInteger),  # shared by those that were handed in together
    required("category", Text),
    Column("urgency", Text),
    required("text_hash", LargeBinary),  # with `source_updated_at`, the version that the person read
    Column("source_updated_at", Moment),
    Column("corrected_by", Text),
    stamp("corrected_at"),
    flag("undone"),
    Column("file_row", Text),  # a hash that names the row of an export that it came from; then what that row said
    Column("file_category", Text),
    Column("file_urgency", Text),
)

# For each field of a ticket, the latest that is not undone holds. They are numbered together with `corrections`.
field_corrections = Table(
    "field_corrections",
    metadata,
    key("job", Text),
    key("ticket_id", Text(collation="C")),
    key("number", BigInteger),
    key("field", Text),
    required("value", JSONB),
    required("text_hash", LargeBinary),
    Column("corrected_by", Text),
    stamp("corrected_at"),
    flag("undone"),
    Column("file_row", Text),
)

local_models = Table(
    "local_models",
    metadata,
    serial(),
    Column("job", Text, nullable=False, index=True),
    required("fits", Text),  # a hash of the categories and embeddings that it was trained for
    required("stats", JSONB),
    required("data", LargeBinary),
    stamp("trained_at"),
    *counters("checked", "agreed"),
    Column("recent", Text),  # the latest spot checks, a character each: 1 where the LLM agreed
    Column("drifted_at", Moment),
)

embeddings = Table(
    "embeddings",
    metadata,
    key("holder", Text(collation="C")),  # a batch's key, or a job's name for its examples file
    key("model", Text(collation="C")),  # a hash of the embedding model
    key("text_hash", LargeBinary),
    required("vector", LargeBinary),  # a signed byte for each dimension
)

# Tickets that a review drew at random, with the label that a model had given them. A correction answers a draw.
draws = Table(
    "draws",
    metadata,
    key("batch_id", BigInteger),
    key("ticket_id", Text(collation="C")),
    required("job", Text),
    flag("narrowed"),  # drawn from its category alone, so it speaks for no other
    required("category", Text),
    required("labeller_id", BigInteger),
    stamp("drawn_at"),
    Index("draws_by_job", "job"),
)

# Tickets that a reviewer has been given, and that others are not asked about meanwhile.
review_claims = Table(
    "review_claims",
    metadata,
    key("job", Text),
    key("ticket_id", Text(collation="C")),
    required("reviewer", Text),
    required("until", Moment),
)

# The last attempt to fit a job's model, whatever came of it.
trainings = Table(
    "trainings",
    metadata,
    key("job", Text),
    key("fits", Text),
    Column("examples", Text),  # a hash of the file
    Column("basis", Text),  # a hash of all else that calls for a new fit when it changes
    Column("due_at_answers", BigInteger),  # the count of the LLM's answers that calls for one too
    Column("drifted_at", Moment),
    stamp("busy_until"),
)

# One row a consumer. It holds totals rather than changes, so writing it twice does no harm.
spend = Table(
    "spend",
    metadata,
    key("consumer", Text),
    required("job", Text),
    Column("batch_key", Text, nullable=False, index=True),
    required("day", Date),  # in the job's zone
    Column("model", Text),
    Column("currency", Text),
    *counters("calls", "input_tokens", "output_tokens", "unknown_tokens", "reserved_tokens"),
    *counters("cost", "unknown_cost", "reserved_cost", kind=Numeric),
    *counters("answered", "in_flight", "rank"),  # answered: texts that its calls have labelled
    flag("wants_slots"),
    Column("claims", LargeBinary),  # hashes of the texts that it has claimed
    Column("claimed_seq", BigInteger),
    required("lease_until", Moment),  # after this, what it reserved counts as unknown
    Column("labeller_id", BigInteger),  # jobs with the same one respect each other's claims
    stamp("started_at"),
    flag("open"),  # its consumer has not ended, though it may have died
    Index("spend_by_day", "job", "day"),
    Index("spend_open", "job", postgresql_where=text("open")),
)

# All that `spend` has charged or reserved.
monthly_spend = Table(
    "monthly_spend",
    metadata,
    key("job", Text),
    key("month", Date),
    key("currency", Text),  # empty without prices
    *counters("tokens"),
    *counters("cost", kind=Numeric),
)

# Shared by all consumers of a job.
rate_limiters = Table(
    "rate_limiters",
    metadata,
    key("job", Text),
    Column("state", JSONB, nullable=False, server_default=text("'{}'")),
)
