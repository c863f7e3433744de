"""Tells a file that went away and came back, which is news again, from one that was only out of sight.

A share that is mounted again leaves a file's stamp as it was. Writing the file anew, or moving it back, does not.
"""

from collections.abc import Mapping
from dataclasses import replace

from allswell.protocols.source import Item, Unparsable
from allswell.text import Json, fingerprint

MOST_REMEMBERED = 1000


def follow(cursor: Json, stamps: Mapping[str, str]) -> Json:
    """The cursor's `left` and `returned`, each a stamp by key. `stamps` are those of the files that are there now."""
    known = cursor["files"] if "every_kind" in cursor else {}
    left = cursor.get("left", {}) | {key: entry[0] for key, entry in known.items() if key not in stamps}
    returned = cursor.get("returned", {}) | {
        key: stamps[key] for key in left if stamps.get(key, left[key]) != left[key]
    }
    left = dict([(key, stamp) for key, stamp in left.items() if key not in stamps][-MOST_REMEMBERED:])
    return {"left": left, "returned": {key: stamp for key, stamp in returned.items() if key in stamps or key in left}}


def anew(item: Item | Unparsable, returned: str | None) -> Item | Unparsable:
    if returned is None:
        return item
    content = item.version or (isinstance(item, Item) and [item.title, item.text, item.tags])
    return replace(item, version=fingerprint([content, returned]))
