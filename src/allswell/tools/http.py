"""A request to a fixed URL as a tool. The model fills in arguments, and never sees the address or the headers."""

import re
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self
from urllib.parse import parse_qs, quote, urlencode, urlsplit

from pydantic import BeforeValidator, Field, model_validator

from allswell import network
from allswell.errors import AllswellError, Unreadable
from allswell.protocols.context import Context
from allswell.protocols.settings import Headers, Url, reveal
from allswell.protocols.tool import BadArguments, Tool, ToolContext, ToolEntry
from allswell.redaction import redact
from allswell.text import Json, compact
from allswell.tools.exchange import complaint, content_of, refusal
from allswell.tools.function import NAME_PATTERN
from allswell.tools.schema import check

Method = Literal["GET", "POST", "PUT", "PATCH", "DELETE"]

_PLACEHOLDER = re.compile(r"\{([\w-]+)\}")


class HttpEntry(ToolEntry):
    """A request to a fixed URL, with headers that the model never sees."""

    http: Url = Field(description="The URL. A `{name}` in its path or query is filled from that argument.")
    name: str | None = Field(None, pattern=NAME_PATTERN, description="By default from the URL, as `get_orders`.")
    description: str = Field("", description="Tells the model what it does and when to use it.")
    method: Annotated[Method, BeforeValidator(lambda value: str(value).strip().upper())] | None = Field(
        None, description="By default `GET` with `effect: read`, and `POST` otherwise."
    )
    headers: Headers = Field({}, description="Sent with every request. Each value is a secret.")
    parameters: Json | None = Field(
        None, description="A JSON Schema of the arguments, which go in the query (`GET`, `DELETE`) or a JSON body."
    )

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if "{" in urlsplit(self.http).netloc:
            raise ValueError("the host is fixed; a {placeholder} may only be in the path or the query")
        schema = self.parameters
        if schema and (schema.get("type", "object") != "object" or not schema.keys() & {"type", "properties"}):
            raise ValueError("parameters is a JSON Schema of an object, as in {properties: {number: {type: string}}}")
        return self

    def urls(self) -> Sequence[str]:
        return (self.http,)

    async def open(self, context: Context) -> Sequence[Tool]:
        return [HttpTool(self, context)]


class HttpTool(Tool):
    def __init__(self, entry: HttpEntry, context: Context) -> None:
        self.options = self._entry = entry
        self._context = context
        self._method = entry.method or ("GET" if entry.effect == "read" else "POST")
        self._has_body = self._method not in ("GET", "DELETE")
        self._url = entry.http.partition("#")[0]
        self._placeholders = list(dict.fromkeys(_PLACEHOLDER.findall(self._url)))
        # Only a plain word is taken from the URL, since part of one may be a token.
        words = re.findall(r"/([a-z][a-z_-]{1,24})(?=[/.]|$)", urlsplit(redact(self._url)).path)
        subject = words[-1] if words else "request"
        self.name = entry.name or f"{self._method.lower()}_{subject}"
        self.description = entry.description or f"Send a {self._method} to a fixed address, and get its reply."
        self.parameters = self._schema()

    def validate(self, arguments: Json) -> Json:
        check(self.parameters, arguments)
        self._address(arguments)
        return arguments

    async def call(self, arguments: Json, context: ToolContext) -> object:
        effect = self.options.effect
        headers = {name.lower(): value for name, value in reveal(self._entry.headers).items()}
        if effect != "read" and context.key:
            headers["idempotency-key"] = context.key
        send = network.read if effect == "read" else network.write
        # No redirect is followed: it would take the headers to an address that the owner did not write.
        response = await send(
            self._context.http,
            self._method,
            self._address(arguments),
            headers=headers,
            json=self._rest(arguments) if self._has_body else None,
            timeout=self.options.timeout.total_seconds(),
        )
        if response.is_success:
            return content_of(response)
        said = complaint(response)
        if response.is_redirect:
            said += " (a redirect, which is not followed; put the final URL in the agent file)"
        if effect == "read":
            raise Unreadable(said, network.cause_of(response.status_code))
        # A gateway's timeout proves nothing, and a 409 may say that an attempt under this key is still under way.
        unclear = (408, 499, 409) if effect == "idempotent" else (408, 499)
        if response.is_client_error and response.status_code not in unclear:
            raise refusal(said, response)
        raise AllswellError(said)

    def _schema(self) -> Json:
        from jsonschema import Draft202012Validator, SchemaError, validators

        written = self._entry.parameters
        # A body that nobody described is free; otherwise the model may send only what is listed.
        free = written is None and self._has_body
        schema: Json = {"type": "object", "properties": {}, "additionalProperties": free, **(written or {})}
        try:
            validators.validator_for(schema, Draft202012Validator).check_schema(schema)
        except SchemaError as error:
            raise Unreadable(f"{self.name}: parameters{error.json_path[1:]} is not valid: {error.message}") from None
        schema["properties"] = {name: {"type": "string"} for name in self._placeholders} | schema["properties"]
        if self._placeholders:
            schema["required"] = list(dict.fromkeys([*self._placeholders, *schema.get("required", ())]))
        return schema

    def _rest(self, arguments: Json) -> Json:
        return {name: value for name, value in arguments.items() if name not in self._placeholders}

    def _address(self, arguments: Json) -> str:
        def fill(found: re.Match[str]) -> str:
            text = _text(arguments[found[1]])
            # Quoting is not enough: some servers decode a slash before they resolve the dots.
            if "?" not in self._url[: found.start()] and {"", ".", ".."} & set(re.split(r"[/\\;]", text)):
                raise BadArguments(
                    f"{found[1]} names one thing in a path; it cannot be empty or hold . or .. as a step"
                )
            return quote(text, safe="", errors="replace")

        url = _PLACEHOLDER.sub(fill, self._url)
        rest = {} if self._has_body else self._rest(arguments)
        if fixed := rest.keys() & parse_qs(urlsplit(url).query, keep_blank_values=True):
            raise BadArguments(f"{min(fixed)} is fixed, so leave it out")
        pairs = [
            (name, _text(one))
            for name, value in rest.items()
            for one in (value if isinstance(value, list) else [value])
            if one is not None
        ]
        return f"{url}{'&' if '?' in url else '?'}{urlencode(pairs, errors='replace')}" if pairs else url


def _text(value: Any) -> str:
    return value if isinstance(value, str) else compact(value)
