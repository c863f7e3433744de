"""The second format."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    _meaning_in_fields()
    _found_targets_and_reading_ahead()
    _recovery_notes_and_held_locks()
    _pauses_and_restores()
    _replies_and_notes()
    _for_the_console()
    _renames_urgency_and_replays()


def _meaning_in_fields() -> None:
    """The first format had these only as the start of a text."""
    op.add_column("inbox", sa.Column("trouble", sa.Text()))
    op.execute("UPDATE inbox SET trouble = 'unparsable' WHERE version LIKE 'unparsable:%' AND state = 'parked'")
    op.execute("UPDATE inbox SET trouble = 'unchecked' WHERE reason LIKE 'it could not be checked at its source%'")
    op.add_column("incidents", sa.Column("topic", sa.Text()))
    colon = "strpos(key || ':', ':')" if op.get_bind().dialect.name == "postgresql" else "instr(key || ':', ':')"
    op.execute(f"UPDATE incidents SET topic = substr(key, 1, {colon} - 1)".replace(":", r"\:"))


def _found_targets_and_reading_ahead() -> None:
    op.add_column("agents", sa.Column("read_ahead_at", sa.DateTime(timezone=True)))
    op.add_column("cursors", sa.Column("found", sa.Text()))
    op.add_column("cursors", sa.Column("joined", sa.DateTime(timezone=True)))
    op.add_column("cursors", sa.Column("reached", sa.DateTime(timezone=True)))
    op.add_column("cursors", sa.Column("ahead", sa.Text()))


def _recovery_notes_and_held_locks() -> None:
    op.add_column("incidents", sa.Column("recovery", sa.Text()))
    op.add_column("incidents", sa.Column("causes", sa.Text()))
    op.add_column("incidents", sa.Column("subject", sa.Text()))
    op.add_column("locks", sa.Column("taken_at", sa.DateTime(timezone=True)))


def _pauses_and_restores() -> None:
    op.add_column("agents", sa.Column("paused_until", sa.DateTime(timezone=True)))
    op.add_column("agents", sa.Column("mention_pause_at", sa.DateTime(timezone=True)))
    op.add_column("runs", sa.Column("unsure", sa.Boolean()))
    op.add_column("inbox", sa.Column("unsure", sa.Boolean()))


def _replies_and_notes() -> None:
    integer, moment = sa.BigInteger().with_variant(sa.Integer(), "sqlite"), sa.DateTime(timezone=True)
    op.add_column("agents", sa.Column("listen_at", moment))
    op.create_table(
        "notes",
        sa.Column("pk", integer, nullable=False),
        sa.Column("agent", sa.Text(), nullable=False),
        sa.Column("number", integer),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("origin", sa.Text(), nullable=False),
        sa.Column("at", moment, nullable=False),
        sa.Column("until", moment),
        sa.Column("conversations", sa.Text(), nullable=False),
        sa.Column("versions", sa.Text(), nullable=False),
        sa.Column("private", sa.Boolean(), nullable=False),
        sa.Column("closed_at", moment),
        sa.PrimaryKeyConstraint("pk"),
        sqlite_autoincrement=True,
    )
    op.execute("CREATE INDEX notes_agent ON notes (agent, closed_at)")


def _for_the_console() -> None:
    op.add_column("agents", sa.Column("asked_at", sa.DateTime(timezone=True)))
    op.add_column("inbox", sa.Column("dismissal", sa.Text()))
    op.create_index("outbox_latest", "outbox", ["kind", "agent", "created_at"])
    op.create_index("outbox_decided", "outbox", ["decided_at"])


def _renames_urgency_and_replays() -> None:
    op.add_column("agents", sa.Column("sources", sa.Text()))
    op.add_column("agents", sa.Column("urgent_at", sa.DateTime(timezone=True)))
    op.add_column("runs", sa.Column("replays", sa.Text()))
    op.add_column("cursors", sa.Column("known_as", sa.Text()))
    op.add_column("cursors", sa.Column("began_ahead", sa.Boolean()))
