"""What happened, and who asked for it."""

from sqlalchemy import ARRAY, BigInteger, Column, ForeignKey, Index, Integer, Interval, LargeBinary, Table, Text, text
from sqlalchemy.dialects.postgresql import JSONB

from daybook.servers.postgres.schema.columns import (
    STATUSES,
    Moment,
    counters,
    key,
    metadata,
    one_of,
    required,
    serial,
    stamp,
)

runs = Table(
    "runs",
    metadata,
    Column("batch_id", BigInteger, ForeignKey("ledger.id"), primary_key=True),
    key("attempt", Integer),
    required("job", Text),
    required("token", Text),  # tells a repeated `open` from a new run
    required("mode", Text),
    required("status", Text),
    required("definition", Text),
    required("temporal_run_ids", ARRAY(Text)),
    Column("former_key", Text),  # its workflow's id, if the job has been renamed since
    stamp("started_at"),
    Column("finished_at", Moment),
    Column("wait_until", Moment),
    Column("error", Text),
    Column("conditions", JSONB),
    Column("progress", Text),  # a fingerprint of its counts, when patrol last looked
    Column("progress_checked_at", Moment),
    Column("stalled_for", Interval),
    Column("history", Text),  # saved, gone or not_kept; null until its workflow has closed and been looked at
    Column("deleted_at", Moment),  # hidden since then, and deleted after the grace period
    one_of("runs", "status", *STATUSES, "crashed"),
    Index("runs_by_job", "job", "started_at"),
    Index("runs_to_save", "batch_id", postgresql_where=text("history is null")),
)

# One row a Temporal run, which several runs may share. It is written only once its data is in place.
histories = Table(
    "histories",
    metadata,
    Column("batch_id", BigInteger, ForeignKey("ledger.id"), primary_key=True),
    key("temporal_run_id", Text),
    Column("storage", Text),  # with `name`, where its file is; both are null if it is in `data`
    Column("name", Text),
    required("size", BigInteger),
    stamp("saved_at"),
    Column("data", LargeBinary),
)

# Files that may exist although no history points to them: those being written, and those being removed.
orphans = Table("orphans", metadata, key("storage", Text), key("name", Text), stamp("remove_at"))

prunings = Table("prunings", metadata, key("job", Text), required("settings", JSONB), stamp("at"))

# One row: the page of `answers` from which pruning goes on, and when.
sweeps = Table("sweeps", metadata, serial(), *counters("page"), stamp("due_at"))

# Batches whose text has expired, and how far they had got then: a later read or run may bring more.
erasures = Table(
    "erasures",
    metadata,
    Column("batch_id", BigInteger, ForeignKey("ledger.id"), primary_key=True),
    required("attempt", Integer),
    required("last_seq", BigInteger),
)

# Forgotten tickets that work under way may still write about.
rechecks = Table("rechecks", metadata, key("job", Text), key("ticket_id", Text(collation="C")), stamp("since"))

audit = Table(
    "audit",
    metadata,
    serial(),
    stamp("at"),
    required("actor", Text),
    required("action", Text),
    required("job", Text),
    Column("batch_key", Text, index=True),
    required("detail", JSONB),
    Index("audit_by_time", "at", "id"),
    *(Index(f"audit_by_{column}", column) for column in ("actor", "job", "action")),
)

audit_archives = Table(
    "audit_archives",
    metadata,
    key("month", Text),
    key("sha256", Text),
    required("storage", Text),
    required("name", Text),
    required("entries", BigInteger),
    stamp("archived_at"),
)

# Who is logged in to the board.
sessions = Table("sessions", metadata, key("id", LargeBinary), required("name", Text), required("expires_at", Moment))
