"""A reviewer claims tickets. A reservation is money for a call."""

from alembic import op

revision = "0024"
down_revision = "0023"


def upgrade() -> None:
    op.execute("alter table daybook.reservations rename to review_claims")
    op.execute("alter index daybook.reservations_pkey rename to review_claims_pkey")
