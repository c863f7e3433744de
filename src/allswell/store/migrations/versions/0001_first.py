"""The first format."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TEXT, MOMENT, FLAG, NUMBER = sa.Text(), sa.DateTime(timezone=True), sa.Boolean(), sa.Double[float]()


def upgrade() -> None:
    op.create_table(
        "agents",
        sa.Column("name", TEXT, nullable=False),
        sa.Column("first_seen", MOMENT, nullable=False),
        sa.Column("revision", TEXT, nullable=False),
        sa.Column("paused", FLAG, nullable=False),
        sa.Column("schedule_key", TEXT),
        sa.Column("next_slot", MOMENT),
        sa.Column("wake_at", MOMENT),
        sa.Column("setback", TEXT),
        sa.Column("last_good", TEXT),
        sa.Column("answer", TEXT),
        sa.Column("answered_to", MOMENT),
        sa.Column("tidied_at", MOMENT),
        sa.PrimaryKeyConstraint("name"),
    )

    op.create_table(
        "runs",
        sa.Column("pk", INTEGER, nullable=False),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("agent", TEXT, nullable=False),
        sa.Column("trigger", TEXT, nullable=False),
        sa.Column("slot", MOMENT),
        sa.Column("merged", INTEGER, nullable=False),
        sa.Column("prompt", TEXT),
        sa.Column("named", FLAG, nullable=False),
        sa.Column("attended", FLAG, nullable=False),
        sa.Column("dry_run", FLAG, nullable=False),
        sa.Column("outcome", TEXT, nullable=False),
        sa.Column("detail", TEXT, nullable=False),
        sa.Column("own_outcome", TEXT, nullable=False),
        sa.Column("own_detail", TEXT, nullable=False),
        sa.Column("text", TEXT, nullable=False),
        sa.Column("sources", TEXT, nullable=False),
        sa.Column("started_at", MOMENT, nullable=False),
        sa.Column("ended_at", MOMENT),
        sa.Column("seconds", NUMBER, nullable=False),
        sa.Column("retry_at", MOMENT),
        sa.Column("retries", INTEGER, nullable=False),
        sa.Column("crashes", INTEGER, nullable=False),
        sa.Column("progress", INTEGER, nullable=False),
        sa.PrimaryKeyConstraint("pk"),
        sqlite_autoincrement=True,
    )
    op.execute("CREATE UNIQUE INDEX runs_id ON runs (id, agent)")
    op.execute("CREATE INDEX runs_latest ON runs (agent, pk)")
    op.execute("CREATE INDEX runs_outcome ON runs (outcome, agent)")
    op.execute("CREATE INDEX runs_retry ON runs (retry_at) WHERE retry_at IS NOT NULL")
    op.execute("CREATE UNIQUE INDEX runs_slot_runs_once ON runs (agent, slot)")

    op.create_table(
        "tasks",
        sa.Column("pk", INTEGER, nullable=False),
        sa.Column("run", INTEGER, nullable=False),
        sa.Column("key", TEXT, nullable=False),
        sa.Column("items", TEXT, nullable=False),
        sa.Column("closed", FLAG, nullable=False),
        sa.PrimaryKeyConstraint("pk"),
        sqlite_autoincrement=True,
    )
    op.execute("CREATE INDEX tasks_run ON tasks (run)")

    op.create_table(
        "journal",
        sa.Column("task", INTEGER, nullable=False),
        sa.Column("sequence", INTEGER, nullable=False),
        sa.Column("kind", TEXT, nullable=False),
        sa.Column("at", MOMENT, nullable=False),
        sa.Column("data", TEXT, nullable=False),
        sa.Column("whole", TEXT),
        sa.PrimaryKeyConstraint("task", "sequence"),
    )

    op.create_table(
        "spend",
        sa.Column("pk", INTEGER, nullable=False),
        sa.Column("agent", TEXT, nullable=False),
        sa.Column("run", INTEGER, nullable=False),
        sa.Column("at", MOMENT, nullable=False),
        sa.Column("input", INTEGER, nullable=False),
        sa.Column("output", INTEGER, nullable=False),
        sa.Column("usd", NUMBER),
        sa.Column("settled", FLAG, nullable=False),
        sa.PrimaryKeyConstraint("pk"),
        sqlite_autoincrement=True,
    )
    op.execute("CREATE INDEX spend_agent ON spend (agent, at)")
    op.execute("CREATE INDEX spend_at ON spend (at)")
    op.execute("CREATE INDEX spend_run ON spend (run)")

    op.create_table(
        "cursors",
        sa.Column("agent", TEXT, nullable=False),
        sa.Column("source", TEXT, nullable=False),
        sa.Column("target", TEXT, nullable=False),
        sa.Column("label", TEXT, nullable=False),
        sa.Column("cursor", TEXT),
        sa.Column("first_at", MOMENT, nullable=False),
        sa.Column("read_at", MOMENT, nullable=False),
        sa.Column("good_at", MOMENT),
        sa.Column("item_at", MOMENT),
        sa.Column("error", TEXT),
        sa.Column("announced", FLAG, nullable=False),
        sa.PrimaryKeyConstraint("agent", "source", "target"),
    )

    op.create_table(
        "inbox",
        sa.Column("pk", INTEGER, nullable=False),
        sa.Column("agent", TEXT, nullable=False),
        sa.Column("source", TEXT, nullable=False),
        sa.Column("target", TEXT, nullable=False),
        sa.Column("identity", TEXT, nullable=False),
        sa.Column("version", TEXT, nullable=False),
        sa.Column("conversation", TEXT, nullable=False),
        sa.Column("data", TEXT, nullable=False),
        sa.Column("to_me", FLAG, nullable=False),
        sa.Column("at", MOMENT, nullable=False),
        sa.Column("read_at", MOMENT, nullable=False),
        sa.Column("after", MOMENT, nullable=False),
        sa.Column("state", TEXT, nullable=False),
        sa.Column("reason", TEXT, nullable=False),
        sa.Column("reminder", TEXT),
        sa.Column("run", INTEGER),
        sa.Column("task", INTEGER),
        sa.Column("effect", TEXT),
        sa.Column("failures", INTEGER, nullable=False),
        sa.Column("settled_at", MOMENT),
        sa.PrimaryKeyConstraint("pk"),
        sqlite_autoincrement=True,
    )
    op.execute("CREATE INDEX inbox_conversation ON inbox (conversation, agent)")
    op.execute("CREATE INDEX inbox_identity ON inbox (identity, agent)")
    op.execute("CREATE INDEX inbox_run ON inbox (run)")
    op.execute("CREATE INDEX inbox_state ON inbox (agent, state)")

    op.create_table(
        "ledger",
        sa.Column("agent", TEXT, nullable=False),
        sa.Column("identity", TEXT, nullable=False),
        sa.Column("version", TEXT, nullable=False),
        sa.Column("first_reported_at", MOMENT),
        sa.Column("reported_at", MOMENT),
        sa.Column("reported", TEXT),
        sa.Column("open_item", INTEGER),
        sa.PrimaryKeyConstraint("agent", "identity"),
    )
    op.execute("CREATE INDEX ledger_open ON ledger (agent, reported_at) WHERE open_item IS NOT NULL")

    op.create_table(
        "outbox",
        sa.Column("id", TEXT, nullable=False),
        sa.Column("key", TEXT, nullable=False),
        sa.Column("agent", TEXT, nullable=False),
        sa.Column("run", INTEGER),
        sa.Column("task", INTEGER),
        sa.Column("kind", TEXT, nullable=False),
        sa.Column("action", TEXT, nullable=False),
        sa.Column("recipient", TEXT, nullable=False),
        sa.Column("recipient_hash", TEXT, nullable=False),
        sa.Column("message", TEXT),
        sa.Column("parts", TEXT, nullable=False),
        sa.Column("hash", TEXT, nullable=False),
        sa.Column("receipts", TEXT, nullable=False),
        sa.Column("about", TEXT, nullable=False),
        sa.Column("state", TEXT, nullable=False),
        sa.Column("revision", INTEGER, nullable=False),
        sa.Column("frozen", FLAG, nullable=False),
        sa.Column("counted", FLAG, nullable=False),
        sa.Column("created_at", MOMENT, nullable=False),
        sa.Column("not_before", MOMENT, nullable=False),
        sa.Column("next_at", MOMENT),
        sa.Column("expires_at", MOMENT, nullable=False),
        sa.Column("hold", NUMBER),
        sa.Column("notify", FLAG, nullable=False),
        sa.Column("attempts", INTEGER, nullable=False),
        sa.Column("resends", INTEGER, nullable=False),
        sa.Column("sender", TEXT),
        sa.Column("tried_at", MOMENT),
        sa.Column("error", TEXT, nullable=False),
        sa.Column("trust_basis", TEXT, nullable=False),
        sa.Column("decision", TEXT),
        sa.Column("decided_by", TEXT),
        sa.Column("decided_at", MOMENT),
        sa.Column("reason", TEXT, nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.execute("CREATE INDEX outbox_created ON outbox (created_at)")
    op.execute("CREATE INDEX outbox_due ON outbox (next_at) WHERE next_at IS NOT NULL")
    op.execute("CREATE INDEX outbox_run ON outbox (run)")
    op.execute("CREATE UNIQUE INDEX outbox_sent_once ON outbox (key)")
    op.execute("CREATE INDEX outbox_state ON outbox (state, agent)")
    op.execute("CREATE INDEX outbox_task ON outbox (task)")

    op.create_table(
        "decisions",
        sa.Column("pk", INTEGER, nullable=False),
        sa.Column("agent", TEXT, nullable=False),
        sa.Column("action", TEXT, nullable=False),
        sa.Column("basis", TEXT, nullable=False),
        sa.Column("decision", TEXT, nullable=False),
        sa.Column("by", TEXT, nullable=False),
        sa.Column("at", MOMENT, nullable=False),
        sa.PrimaryKeyConstraint("pk"),
        sqlite_autoincrement=True,
    )
    op.execute("CREATE INDEX decisions_action ON decisions (agent, action, pk)")

    op.create_table(
        "incidents",
        sa.Column("pk", INTEGER, nullable=False),
        sa.Column("agent", TEXT, nullable=False),
        sa.Column("key", TEXT, nullable=False),
        sa.Column("kind", TEXT, nullable=False),
        sa.Column("text", TEXT, nullable=False),
        sa.Column("effect", TEXT),
        sa.Column("opened_at", MOMENT, nullable=False),
        sa.Column("closed_at", MOMENT),
        sa.Column("told", INTEGER, nullable=False),
        sa.Column("told_at", MOMENT),
        sa.Column("due_at", MOMENT),
        sa.Column("notice", TEXT),
        sa.PrimaryKeyConstraint("pk"),
        sqlite_autoincrement=True,
    )
    op.execute("CREATE INDEX incidents_due ON incidents (due_at) WHERE due_at IS NOT NULL")
    op.execute("CREATE INDEX incidents_effect ON incidents (effect) WHERE effect IS NOT NULL")
    op.execute("CREATE INDEX incidents_notice ON incidents (notice) WHERE notice IS NOT NULL")
    op.execute("CREATE UNIQUE INDEX incidents_open_once ON incidents (agent, key) WHERE closed_at IS NULL")

    op.create_table(
        "events",
        sa.Column("pk", INTEGER, nullable=False),
        sa.Column("at", MOMENT, nullable=False),
        sa.Column("agent", TEXT, nullable=False),
        sa.Column("run", TEXT),
        sa.Column("kind", TEXT, nullable=False),
        sa.Column("data", TEXT, nullable=False),
        sa.PrimaryKeyConstraint("pk"),
        sqlite_autoincrement=True,
    )
    op.execute("CREATE INDEX events_agent ON events (agent, pk)")

    op.create_table(
        "processes",
        sa.Column("id", TEXT, nullable=False),
        sa.Column("host", TEXT, nullable=False),
        sa.Column("pid", INTEGER, nullable=False),
        sa.Column("role", TEXT, nullable=False),
        sa.Column("started_at", MOMENT, nullable=False),
        sa.Column("seen_at", MOMENT, nullable=False),
        sa.Column("revisions", TEXT, nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )

    op.create_table(
        "locks",
        sa.Column("name", TEXT, nullable=False),
        sa.Column("process", TEXT, nullable=False),
        sa.Column("token", TEXT, nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )

    op.create_table(
        "facts",
        sa.Column("name", TEXT, nullable=False),
        sa.Column("value", TEXT, nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
