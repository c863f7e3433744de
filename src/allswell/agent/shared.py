"""The home's `allswell.yaml`: defaults for every agent, and one budget over them all."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from allswell.agent.document import Document, decode, parse_yaml, read_optional
from allswell.agent.problems import AgentFileError, Problems, Where
from allswell.agent.spec import KEYS, Budget
from allswell.agent.variables import Variables
from allswell.text import Json

FILE_NAME = "allswell.yaml"
# An agent's own trigger replaces the default one, of either kind.
_DISPLACES = {"schedule": ("every", "active"), "every": ("schedule",)}


def read_shared(home: Path) -> bytes:
    content = read_optional(home / FILE_NAME)
    if not content and (misnamed := home / "allswell.yml").exists():
        raise AgentFileError(f"{misnamed}:1: is not read under this name; rename it to {FILE_NAME}")
    return content


@dataclass(frozen=True)
class Shared:
    document: Document

    @staticmethod
    @functools.lru_cache(maxsize=8)
    def parse(home: Path, content: bytes) -> "Shared":
        path = home / FILE_NAME
        document = parse_yaml(path, decode(path, content)) if content else Document(path, {})
        problems = Problems(document.locate)
        for key, value in document.keys.items():
            if key in KEYS and key != "budget":
                problems.add((key,), "is an agent's key; move it under `defaults`")
            elif key not in ("defaults", "budget"):
                problems.unknown_key((key,), value, ("defaults", "budget"))
            elif not isinstance(value, dict | None):
                problems.add((key,), "is not a mapping; write it as {key: value}")
            elif key == "defaults" and "name" in (value or {}):
                problems.add((key, "name"), "cannot be shared; give each agent its own")
        problems.raise_any()
        return Shared(document)

    def budget(self, variables: Variables) -> Budget:
        problems = Problems(self.document.locate)
        written = variables.expand(self.document.keys.get("budget") or {}, ("budget",), problems)
        budget = problems.validate(Budget, written, ("budget",))
        problems.raise_any()
        assert budget is not None
        return budget

    def under(self, own: Json) -> Json:
        """The agent's keys over the defaults. A key with no value removes its default."""
        keys = dict(self.document.keys.get("defaults") or {})
        for key in (other for key, others in _DISPLACES.items() if own.get(key) is not None for other in others):
            keys.pop(key, None)
        for key, value in own.items():
            keys[key] = _over(key, value, keys.get(key))
        return {key: value for key, value in keys.items() if value is not None or key not in KEYS}

    def locate(self, own: Document, where: Where) -> str:
        """The line that a value came from, in whichever of the two files."""
        for head in (where[:2], where[:1]):
            if head in own.lines:
                break
            if head and ("defaults", *head) in self.document.lines and (own.path or where[0] not in own.keys):
                return self.document.locate(("defaults", *where))
        return own.locate(where)


def _over(key: str, own: Any, default: Any) -> Any:
    if key in ("model", "fallback"):
        return model_over(own, default)
    if key == "history" and isinstance(own, str):
        own = {"policy": own}
    if key == "history" and isinstance(default, str):
        default = {"policy": default}
    if not isinstance(own, Mapping) or not isinstance(default, Mapping) or (key == "alerts" and "type" in own):
        return own
    # The agent's own entries come first, since the first destination is the one of record.
    merged = {**own, **{name: value for name, value in default.items() if name not in own}}
    return {name: value for name, value in merged.items() if value is not None or name not in default}


def model_over(own: Any, other: Any) -> Any:
    """Settings carry over only within one provider: a key or an address must never reach another."""
    first, second = ({"name": model} if isinstance(model, str) else model for model in (own, other))
    if not isinstance(first, Mapping) or not isinstance(second, Mapping):
        return own
    providers = {str(model["name"]).partition(":")[0].strip().lower() for model in (first, second) if "name" in model}
    return {**second, **first} if len(providers) < 2 else own
