"""What may be stored of an agent's settings: a hash of them, and where its notices go."""

import json
import re
from collections.abc import Iterator, Mapping
from datetime import timedelta
from types import NoneType
from typing import Any

from pydantic import BaseModel, SecretStr

from allswell.agent.spec import AgentSpec
from allswell.agent.subagents import children
from allswell.protocols.source import Source
from allswell.protocols.tool import Tool
from allswell.redaction import in_strings, redact_credentials
from allswell.text import Json, fingerprint

_URL_PASSWORD = re.compile(r"(://[^/:@\s]*:)(?!\$\{?\w+\}?@)[^/@\s]+@")
_PLAIN = frozenset({str, int, float, bool, NoneType, timedelta})


def revision(spec: AgentSpec, written: Json) -> str:
    """The same wherever the same files are read: a variable counts by its name, and a secret not at all."""
    below = [child.agent.revision for child in children(spec)]
    return fingerprint([_public(written, set(_secrets(spec))), list(spec.deliver), spec.instructions, *below])


def source_hashes(spec: AgentSpec, written: Json) -> dict[str, str]:
    """Of what each source reads. The keys that all sources have only say what becomes of it."""

    def of(source: Source, settings: object) -> str:
        settings = {"type": settings} if isinstance(settings, str) else settings
        given = dict(settings) if isinstance(settings, Mapping) else {"type": type(source).__name__, **dict(source)}
        own = {key: value for key, value in given.items() if key not in Source.model_fields}
        return fingerprint([json.dumps(_public(own, set(_secrets(source))), sort_keys=True), sorted(source.targets())])

    settings = {str(name): each for name, each in (written.get("sources") or {}).items()}
    return {name: of(source, settings.get(name)) for name, source in spec.sources.items()}


def alerts_as_written(spec: AgentSpec, written: Json) -> Json | None:
    name = next((name for name, destination in spec.deliver.items() if destination is spec.alerts), None)
    settings = written.get("alerts") if name is None else written["deliver"][name]
    if isinstance(settings, str):
        settings = {"type": settings}
    public = in_strings(_public(settings, set(_secrets(spec.alerts))), _without_keys_in_a_url)
    return public if isinstance(public, dict) and public == settings else None


def _without_keys_in_a_url(written: str) -> str:
    return redact_credentials(written) if "?" in written else written


def secret_variables(spec: AgentSpec, used: Mapping[str, str | None]) -> dict[str, tuple[str, ...]]:
    parts: dict[str, object] = {"model": spec.model, "fallback": spec.fallback, "alerts": spec.alerts}
    parts |= {f"source {name}": source for name, source in spec.sources.items()}
    parts |= {f"deliver {name}": destination for name, destination in spec.deliver.items()}
    secrets = {part: list(_secrets(settings)) if used else [] for part, settings in parts.items()}
    return {
        part: tuple(name for name, value in used.items() if value and any(value in secret for secret in held))
        for part, held in secrets.items()
    }


def _secrets(value: object) -> Iterator[str]:
    if type(value) in _PLAIN:  # Most values, and asking whether one is a `Mapping` or a model is slow.
        return
    if isinstance(value, SecretStr):
        yield value.get_secret_value()
    elif isinstance(value, BaseModel):
        yield from _secrets([inner for _, inner in value])
    elif isinstance(value, Mapping | list | tuple):
        for inner in value.values() if isinstance(value, Mapping) else value:
            yield from _secrets(inner)


def _public(value: object, secrets: set[str]) -> Any:
    """As JSON, with no secret and nothing that differs between processes, such as an object's address."""
    if isinstance(value, str | int | float):
        if str(value).replace("$$", "$").strip() in secrets:
            return "[secret]"
        return _URL_PASSWORD.sub(r"\1[secret]@", value) if isinstance(value, str) else value
    if isinstance(value, Mapping):
        return {str(key): _public(inner, secrets) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_public(inner, secrets) for inner in value]
    if isinstance(value, Tool):
        return _public([value.name, value.description, value.parameters, value.options], secrets)
    if isinstance(value, BaseModel):
        return [type(value).__name__, _public(dict(value), secrets)]
    if value is None:
        return None
    return getattr(value, "__qualname__", None) or re.sub(r" at 0x\w+", "", str(value))
