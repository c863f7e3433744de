"""A scripted model that speaks the three wire formats and rejects what the real APIs reject."""

import hashlib
import itertools
import re
from collections import deque

from allswell.protocols.model import ToolCall, Usage
from allswell.testing.model_script import Call, Say, Seen, Step, play, report_everything
from allswell.testing.model_wire import FORMATS, Rejected, require
from allswell.testing.server import HttpReply, HttpRequest, HttpServer
from allswell.text import Json, compact

__all__ = ["Call", "ModelServer", "Say", "Seen"]

_MODELS = {"compatible": "scripted", "ollama": "scripted", "openai": "gpt-4o-mini", "anthropic": "claude-sonnet-4-5"}
_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")

# Status, error type, code and message.
_OPENAI_ERRORS = {
    "400": (400, "invalid_request_error", None, "Invalid request."),
    "401": (401, "invalid_request_error", "invalid_api_key", "Incorrect API key provided."),
    "404": (404, "invalid_request_error", "model_not_found", "The model does not exist."),
    "429": (429, "requests", "rate_limit_exceeded", "Rate limit reached."),
    "quota": (429, "insufficient_quota", "insufficient_quota", "You exceeded your current quota."),
    "spend_limit": (429, "invalid_request_error", "project_spend_limit_exceeded", "The project is at its limit."),
    "context": (400, "invalid_request_error", "context_length_exceeded", "Your input exceeds the context window."),
}
_ANTHROPIC_ERRORS = {
    "400": (400, "invalid_request_error", None, "Invalid request."),
    "401": (401, "authentication_error", None, "invalid x-api-key"),
    "404": (404, "not_found_error", None, "model: not found"),
    "429": (429, "rate_limit_error", None, "This request would exceed your rate limit."),
    "529": (529, "overloaded_error", None, "Overloaded"),
    "quota": (402, "billing_error", None, "Your credit balance is too low."),
    "spend_limit": (429, "rate_limit_error", "enforced_spend_limit_reached", "Your organization is at its limit."),
    "context": (400, "invalid_request_error", None, "prompt is too long"),
}


class ModelServer(HttpServer):
    """Answers with the steps given to `script`, then with `default`.

    A step is a final text, a `Call`, a list of calls, a `Say`, or a function from `Seen` to a step. A token is four
    bytes. Beyond the faults of every test server, `fail` knows `quota`, `spend_limit`, `context` and `malformed`.
    """

    def __init__(self, script: Step | None = None) -> None:
        super().__init__()
        self.default: Step = report_everything if script is None else script
        self.seen: list[Seen] = []
        """The requests that reached the script. `requests` also holds the failed and rejected ones."""
        self.api_key = "sk-scripted-model-key"
        self.context = 200_000
        """In tokens. A longer prompt is refused, or for `ollama` cut without a word."""
        self._steps: deque[Step] = deque()
        self._numbers = itertools.count(1)
        self._cached: set[bytes] = set()
        self._reasoning: dict[tuple[str, str], str] = {}

    @property
    def base_url(self) -> str:
        return f"{self.url}/v1"

    def settings(self, provider: str = "compatible") -> Json:
        """An agent's `model` mapping."""
        base_url = {"anthropic": self.url, "ollama": f"{self.url}/ollama/v1"}.get(provider, self.base_url)
        return {"name": f"{provider}:{_MODELS[provider]}", "base_url": base_url, "api_key": self.api_key}

    def script(self, *steps: Step) -> None:
        """Queue one step for each of the next requests."""
        self._steps.extend(steps)

    def answer(self, request: HttpRequest) -> HttpReply:
        path = request.path.removeprefix("/ollama")
        key = request.headers.get("x-api-key") or request.headers.get("authorization", "").removeprefix("Bearer ")
        if key != self.api_key and path == request.path:
            return self.failure("401", request)
        models = {name: {"id": name, "object": "model"} for name in _MODELS.values()}
        if path == "/v1/models":
            return HttpReply({"object": "list", "data": list(models.values())})
        if model := models.get(path.removeprefix("/v1/models/")):
            return HttpReply(model)
        if request.path == "/ollama/api/ps":
            return HttpReply({"models": [{"name": "scripted:latest", "context_length": self.context}]})
        if path not in ("/v1/chat/completions", "/v1/responses", "/v1/messages"):
            return self.failure("404", request)
        return self._complete(request, cuts=path != request.path)

    def failure(self, kind: str, request: HttpRequest) -> HttpReply:
        if kind == "html":
            return super().failure(kind, request)
        if kind == "malformed":
            return HttpReply('{"id": "reply_1", "object": ', headers={"content-type": "application/json"})
        return _error(kind, request)

    def _complete(self, request: HttpRequest, cuts: bool) -> HttpReply:
        wire = FORMATS[request.path.rpartition("/")[2]]
        try:
            seen = wire.read(request.json())
            self._check(seen)
        except Rejected as error:
            return _error("400", request, str(error))
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            return _error("400", request, f"The body is not valid: {error!r}")
        tokens = len(request.body) // 4
        if tokens > self.context and not cuts:
            return _error("context", request)
        self.seen.append(seen)
        say = play(self._steps.popleft() if self._steps else self.default, seen)
        calls = [
            ToolCall(
                f"{wire.call_prefix}_{next(self._numbers)}",
                call.name,
                call.arguments if isinstance(call.arguments, str) else compact(call.arguments),
            )
            for call in say.calls
        ]
        if say.reasoning and calls:
            self._reasoning[seen.body["model"], calls[0].id] = say.reasoning
        usage = say.usage
        if usage is ...:
            written = say.reasoning + say.text + "".join(call.name + call.arguments for call in calls)
            usage = self._count(request, seen, min(tokens, self.context), len(written.encode()) // 4 + 1)
        return HttpReply(
            {"id": f"reply_{len(self.seen)}", "model": seen.body["model"], **wire.write(say, calls, usage)}
        )

    def _check(self, seen: Seen) -> None:
        require(seen.body["model"] and seen.history, "a model and at least one message are required")
        require(seen.body.get("tools") != [], "tools: empty array")
        require(seen.tools or "tool_choice" not in seen.body, "tool_choice is only allowed when tools are specified")
        require(len(set(seen.tools)) == len(seen.tools), "tool names must be unique")
        names = [*seen.tools, *(call.name for entry in seen.history for call in entry.calls)]
        require(all(map(_NAME.fullmatch, names)), f"a tool name does not match ^{_NAME.pattern}$")
        waiting: list[str] = []
        for entry in seen.history:
            if entry.role == "tool":
                require(entry.call_id in waiting, f"the result {entry.call_id} answers no call before it")
                waiting.remove(entry.call_id)
                continue
            require(not waiting, f"no result follows the calls {waiting}")
            waiting = [call.id for call in entry.calls]
            if waiting and (given := self._reasoning.get((seen.body["model"], waiting[0]))):
                require(entry.native == {"reasoning": given}, "reasoning must be passed back unchanged")
        require(not waiting, f"no result follows the calls {waiting}")

    def _count(self, request: HttpRequest, seen: Seen, tokens: int, output: int) -> Usage:
        """The longest prefix seen before is read from the cache. Anthropic caches only up to a mark, and bills it."""
        body = seen.body
        fixed = [body["model"], body.get("tools"), seen.system]
        parts = [compact(part).encode() for part in (fixed, *(body.get("messages") or body["input"]))]
        if _is_anthropic(request) and "cache_control" not in body:
            marks = [position for position, part in enumerate(parts) if b'"cache_control":' in part]
            parts = parts[: max(marks, default=0) + 1] if b'"cache_control":' in request.body else []
        digest, size, read = hashlib.sha256(), 0, 0
        for part in parts:
            digest.update(part)
            size += len(part)
            if digest.digest() in self._cached:
                read = min(size // 4, tokens)
            self._cached.add(digest.digest())
        return Usage(tokens, output, read, min(size // 4, tokens) - read if _is_anthropic(request) else 0)


def _is_anthropic(request: HttpRequest) -> bool:
    return "anthropic-version" in request.headers or request.path.endswith("/messages")


def _error(kind: str, request: HttpRequest, message: str = "") -> HttpReply:
    known, other = (_ANTHROPIC_ERRORS, "api_error") if _is_anthropic(request) else (_OPENAI_ERRORS, "server_error")
    status, category, code, usual = known.get(kind) or (int(kind), other, None, "Scripted failure.")
    error = {"type": category, "message": message or usual}
    body: Json = {"error": {**error, "param": None, "code": code}}
    if _is_anthropic(request):
        details = {"details": {"error_code": code}} if code else {}
        body = {"type": "error", "error": {**error, **details}, "request_id": "req_1"}
    return HttpReply(body, status, {"retry-after": "1"} if kind == "429" else {})
