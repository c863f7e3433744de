"""Records additions to the public surface. It refuses to record a removal or any other incompatible change.

python scripts/snapshot.py
"""

import sys
import tempfile
from pathlib import Path

from checkout import SNAPSHOT
from surface import commands, facts, http, keys, outcomes, outputs, python

from servers.postgres import postgres_server


def observe(folder: Path, postgres: str | None) -> facts.Facts:
    declared = commands.facts() | http.facts() | keys.facts() | outcomes.facts() | python.facts()
    return declared | outputs.facts(folder, postgres)


def record(file: Path, now: facts.Facts) -> list[str]:
    """Returns what is new."""
    recorded = facts.read(file) if file.exists() else {}
    if problems := list(facts.broken(recorded, now)):
        sys.exit("\n  ".join(["Nothing was recorded, because this would break what users have written:", *problems]))
    facts.write(file, now)
    return list(facts.unrecorded(recorded, now))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, postgres_server() as postgres:
        new = record(SNAPSHOT, observe(Path(folder), postgres.new_database()))
    print("\n  ".join(["Recorded. Now run `make reference`.", *new]) if new else "Nothing is new.")


if __name__ == "__main__":
    main()
