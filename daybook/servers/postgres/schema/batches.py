"""Batches and their tickets.

Each stage of a batch writes rows of its own, so that stages never wait for each other's locks. The large tables have
no foreign keys, whose checks would cost as much as the writes.
"""

from sqlalchemy import (
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    Float,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
    text,
)
from sqlalchemy.dialects.postgresql import JSONB

from daybook.servers.postgres.review_index import TO_REVIEW
from daybook.servers.postgres.schema.columns import (
    LABEL_STATES,
    STATUSES,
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

ledger = Table(
    "ledger",
    metadata,
    serial(),
    Column("batch_key", Text, nullable=False, unique=True),
    required("job", Text),
    required("window_start", Moment),
    required("window_end", Moment),
    flag("ad_hoc"),
    required("status", Text),
    Column("attempt", Integer, nullable=False, server_default=text("0")),
    Column("definition", Text, ForeignKey("definitions.version"), nullable=False),
    Column("local_model_id", BigInteger),
    Column("raised", JSONB, nullable=False, server_default=text("'{}'")),  # limits, by name
    Column("accepted", Text),
    *counters("classified", "sampled_out", "refused", "failed"),
    *counters("watermark"),  # no ticket up to here is pending
    Column("error", Text),
    Column("error_kind", Text),
    Column("needs", JSONB),  # the limit that would let a paused batch go on
    Column("rollback", JSONB),  # how the batch stood when a reread or reclassification opened it again
    Column("rolled_back", JSONB),  # the options of such a run that stopped short, for `resume` to ask again
    Column("conditions", JSONB),
    Column("waiting_since", Moment),
    flag("silent"),  # a calendar says that nobody is to get the digest
    flag("alerted"),  # and its recovery is yet to be announced
    Column("digest", JSONB),
    stamp("opened_at"),
    stamp("updated_at"),
    Column("completed_at", Moment),
    one_of("ledger", "status", *STATUSES),
    CheckConstraint("window_start < window_end", name="ledger_window"),
    CheckConstraint("least(classified, sampled_out, refused, failed, watermark) >= 0", name="ledger_counts"),
    Index("ledger_by_window", "job", "window_end"),
    Index("ledger_cancelled", "job", postgresql_where=text("status = 'cancelled'")),
    Index("ledger_open", "status", postgresql_where=text("status not in ('completed', 'skipped', 'cancelled')")),
)

reads = Table(
    "reads",
    metadata,
    Column("batch_id", BigInteger, ForeignKey("ledger.id"), primary_key=True),
    *counters("fencing_token"),  # each write names the last one and raises it, so a late worker changes nothing
    Column("cursor", Text),
    flag("done"),
    flag("second"),  # the one more read of a window that looks short
    *counters("pages", "outside", "failures"),  # of this read; failures are those of the next page
    Column("source_total", BigInteger),
    flag("shrank"),  # the total changed during this read, so pages by offset may have slid past a ticket
    Column("first_created_at", Moment),
    Column("last_created_at", Moment),
    flag("unordered"),
    Column("restart_at", Moment),  # where reading went on after a cursor expired
    Column("restart_fetched", BigInteger),
    *counters("requests", "fetched", "filtered", "rejected", "last_seq"),
    Column("scope", Text),  # a hash of the settings that say which tickets the source has
    Column("dialect", Text),  # and of those that say how to read them
    Column("replaces", BigInteger),  # how many tickets came under another scope; those that stay unseen will go
    Column("doubt", Text),  # a sign that this read was cut short or misread
    *counters("moved"),  # tickets of this read that belong to another batch
    flag("placed"),  # since the last ticket came, none is in another batch too
    flag("reuses_ids"),  # other batches have other tickets under the same ids
    flag("proved"),  # this read has passed
    Column("proof", Text),  # what the last read that passed was proved against
    flag("low_volume"),
    Column("looks_left", Integer),  # firings that may still try the second look; null until one is due
    one_of("reads", "proof", "total", "second_read", "nothing"),
    Column("redacted_by", Text),  # a hash of the rules that its tickets have met
    *counters("unredacted_seq"),  # but for those up to here
    *counters("brought", "brought_rejected", "brought_empty", "copies"),  # rows of this read, stored or not
    Column("why_rejected", Text),
    CheckConstraint("least(filtered, rejected) >= 0 and filtered + rejected <= fetched", name="reads_counts"),
)

tickets = Table(
    "tickets",
    metadata,
    key("batch_id", BigInteger),
    key("seq", BigInteger),  # order of arrival; a ticket whose text changes arrives again
    Column("created_at", Moment),
    Column("source_updated_at", Moment),
    required("ticket_id", Text(collation="C")),
    Column("channel", Text),
    Column("language", Text),
    required("text_hash", LargeBinary),
    Column("set_aside", Text),
    Column("why", Text),
    required("text", Text),
    Column("extra", JSONB),
    Column("unseen", Boolean),  # true while a new read has yet to confirm that the ticket belongs here
    one_of("tickets", "set_aside", "filtered", "rejected"),
    # The id comes first so that the planner, which knows nothing of a new batch, cannot take this for the other index.
    Index("tickets_by_id", "ticket_id", "batch_id", unique=True),
)

labels = Table(
    "labels",
    metadata,
    key("batch_id", BigInteger),
    key("seq", BigInteger),
    required("labeller_id", BigInteger),
    stamp("labelled_at"),
    Column("confidence", Float(24)),
    required("state", Text),
    Column("category", Text),
    Column("urgency", Text),
    Column("reason", Text),
    Column("llm_category", Text),  # the LLM's own answer, once the local model or a person has judged it
    Column("fields", JSONB),  # by name, with corrections applied
    Column("answered_fields", JSONB),  # as a model gave them, by name and version
    one_of("labels", "state", *LABEL_STATES),
    Index("labels_to_review", "batch_id", postgresql_where=text(TO_REVIEW)),
)

forgotten = Table("forgotten", metadata, key("job", Text), key("ticket_id", Text(collation="C")), stamp("at"))
