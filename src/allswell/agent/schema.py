"""A JSON Schema of the front matter, for editors. It knows keys and kinds of value; the loader knows the rules."""

import pkgutil
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from allswell import registry
from allswell.agent.parts import TOOL_ENTRIES
from allswell.agent.spec import KEYS, AgentSpec, HistoryPolicy
from allswell.protocols.settings import Approval, as_list
from allswell.protocols.source import IgnoreRule
from allswell.text import Json

_VARIABLE = {"$ref": "#/$defs/variable"}
_NULL = {"type": "null"}
# The key that a bare word stands for.
_SHORT_FORMS: dict[type, str] = {Approval: "level", HistoryPolicy: "policy", IgnoreRule: "anywhere"}


def json_schema() -> Json:
    """No top-level key is required, since `allswell.yaml` may supply it."""
    sources, destinations, models = _kinds("sources"), _kinds("destinations"), _kinds("models")
    entries = {key: pkgutil.resolve_name(path) for key, path in TOOL_ENTRIES.items()}
    kinds = [AgentSpec, *sources.values(), *destinations.values(), *models.values(), *entries.values()]
    refs, whole = models_json_schema([(kind, "validation") for kind in kinds], schema_generator=_AsWritten)
    defs: Json = whole["$defs"]

    def take(kind: type[BaseModel]) -> Json:
        schema: Json = defs.pop(refs[kind, "validation"]["$ref"].rpartition("/")[2])
        return schema

    defs["variable"] = {"type": "string", "pattern": r"\$\{?[A-Za-z_]", "description": "From the environment or .env."}
    defs["source"] = _by_type({name: take(kind) for name, kind in sources.items()})
    defs["destination"] = _by_type({name: take(kind) for name, kind in destinations.items()})
    defs["model"] = _model({name: take(kind) for name, kind in models.items()})
    defs["tool"] = _tool({key: take(kind) for key, kind in entries.items()})
    source, destination, model, tool = (
        {"$ref": f"#/$defs/{name}"} for name in ("source", "destination", "model", "tool")
    )
    parts: dict[str, Json] = {
        "model": model,
        "fallback": model,
        "sources": {"type": "object", "additionalProperties": _either(source, _NULL)},
        "deliver": {"type": "object", "additionalProperties": _either(destination, _NULL)},
        "alerts": _either({"type": "string"}, destination),
        "tools": _either({"type": "array", "items": tool}, tool),
        "check": {"type": "string"},
        "answer": {"type": "string"},
    }
    own = take(AgentSpec)["properties"]
    for base in ("Model", "Source", "Destination", "ToolEntry"):
        del defs[base]
    properties = {key: _either(parts.get(key, own[key]), _NULL) for key in KEYS}
    for key, schema in properties.items():
        schema |= {note: own[key][note] for note in ("description", "default") if note in own[key]}
    return {
        "$schema": GenerateJsonSchema.schema_dialect,
        "title": "allswell agent",
        "type": "object",
        "properties": properties,
        "additionalProperties": False,
        "$defs": defs,
    }


def _kinds(group: registry.Group) -> dict[str, Any]:
    return {name: registry.find(group, name) for name in registry.names(group)}


def _either(*schemas: Json) -> Json:
    return {"anyOf": [option for schema in schemas for option in schema.get("anyOf", [schema])]}


def _by_type(kinds: dict[str, Json]) -> Json:
    """With `if`, so that an editor complains about the one type that is meant and not about all of them."""
    for schema in kinds.values():
        schema["properties"]["type"] = {}
    cases = [{"if": {"properties": {"type": {"const": name}}}, "then": schema} for name, schema in kinds.items()]
    mapping = {
        "type": "object",
        "required": ["type"],
        "properties": {"type": _either({"enum": list(kinds)}, _VARIABLE)},
        "allOf": cases,
    }
    bare = [name for name, schema in kinds.items() if not schema.get("required")]
    return _either(mapping, *([{"enum": bare}] if bare else []), _VARIABLE)


def _model(kinds: dict[str, Json]) -> Json:
    """Nothing is required: a key or an address may come from the provider's usual variable."""
    name = _either({"type": "string", "pattern": f"^(none$|({'|'.join(kinds)}):.)"}, _VARIABLE)
    cases = [
        {
            "if": {"required": ["name"], "properties": {"name": {"pattern": f"^{provider}:"}}},
            "then": {key: value for key, value in schema.items() if key != "required"},
        }
        for provider, schema in kinds.items()
    ]
    return _either(name, {"type": "object", "properties": {"name": name}, "allOf": cases})


def _tool(kinds: dict[str, Json]) -> Json:
    return _either({"const": "fetch"}, *kinds.values(), _VARIABLE)


class _AsWritten(GenerateJsonSchema):
    """Widens pydantic's schemas to what the loader takes: variables, short forms, and numbers as text."""

    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}  # noqa: RUF012

    def generate_inner(self, schema: Any) -> Json:
        made = super().generate_inner(schema)
        if schema["type"] == "str":
            made["type"] = ["string", "number"]
        narrow = schema["type"] in ("int", "float", "bool", "literal") or (schema["type"] == "str" and len(made) > 1)
        return _either(made, _VARIABLE) if narrow else made

    def function_before_schema(self, schema: Any) -> Json:
        if schema["function"]["function"] is not as_list:
            return super().function_before_schema(schema)
        many = self.generate_inner(schema["schema"])
        return _either(many, many.get("items", {}))

    def model_schema(self, schema: Any) -> Json:
        made = super().model_schema(schema)
        key = _SHORT_FORMS.get(schema["cls"])
        return _either(made, made["properties"][key]) if key else made

    def default_schema(self, schema: Any) -> Json:
        """Only a plain default is shown: pydantic would spell a duration in a form that the loader refuses."""
        if isinstance(schema.get("default"), str | int | float):
            return super().default_schema(schema)
        return self.generate_inner(schema["schema"])

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> Json:
        return {}
