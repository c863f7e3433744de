"""Chat completions: what most servers speak, each a little differently."""

from __future__ import annotations

import contextlib
import functools
import json
import re
from collections.abc import Sequence
from difflib import get_close_matches
from typing import TYPE_CHECKING, Annotated
from urllib.parse import urlsplit

from pydantic import BeforeValidator, Field

from allswell.models import prices, wire
from allswell.models.sdk import SdkModel
from allswell.protocols.context import Context, Finding
from allswell.protocols.model import Entry, ModelError, Reply, Request, ToolCall, Usage
from allswell.protocols.settings import Secret, Url
from allswell.text import Json, compact

if TYPE_CHECKING:
    from openai import AsyncOpenAI

# Servers that reason between tool calls want these back: DeepSeek, Ollama and vLLM, OpenRouter.
_REASONING = ("reasoning_content", "reasoning", "reasoning_details")
_OPENAI_REASONER = re.compile(r"o\d|gpt-([5-9]|\d\d(?!-turbo))")
_LOOPBACK = re.compile(r"localhost|127(\.\d+){3}|::1")


@functools.cache
def _client_class() -> type[AsyncOpenAI]:
    from openai import AsyncOpenAI

    class Client(AsyncOpenAI):
        @property
        def default_headers(self) -> Json:
            """The SDK's own hold OPENAI_ORG_ID, OPENAI_CUSTOM_HEADERS and more, which are for OpenAI alone."""
            return {"accept": "application/json", "content-type": "application/json"}

    return Client


class CompatibleModel(SdkModel):
    """Any server that speaks OpenAI's chat completions, such as vLLM, llama.cpp, OpenRouter or Groq."""

    base_url: Url = Field(description="The API root, as in `http://localhost:8000/v1`. By default `$OPENAI_BASE_URL`.")
    api_key: Secret | None = Field(None, description="If the server wants one. No variable is read by default.")

    _call_path = "/chat/completions"
    _valid_id = r".{1,40}"

    @classmethod
    def variables(cls) -> dict[str, str]:
        return {"base_url": "OPENAI_BASE_URL"}

    def encode(self, request: Request) -> bytes:
        # Local servers honour only the old name, and OpenAI's reasoning models refuse it.
        cap = "max_completion_tokens" if _OPENAI_REASONER.match(self._model) else "max_tokens"
        fixed: Json = {"model": self._model, cap: request.max_output}
        if request.tools:
            # No `tool_choice`: a server that refuses it fails the run, while a missing call costs one correction.
            fixed["tools"] = [{"type": "function", "function": tool} for tool in request.tools]
        system = [wire.dump({"role": "system", "content": request.system})] if request.system else []
        return wire.envelope(fixed | self.options, "messages", system + self._pieces(request.history))

    def _encode_entry(self, entry: Entry) -> bytes:
        if entry.role == "tool":
            text = wire.filled(entry.text)
            return wire.dump({"role": "tool", "tool_call_id": self._id(entry.call_id), "content": text})
        if not entry.calls:
            return wire.dump({"role": entry.role, "content": wire.filled(entry.text)})
        native = self._native(entry)
        calls = [
            {
                "id": self._id(call.id),
                "type": "function",
                "function": {
                    "name": wire.tool_name(call.name),
                    "arguments": compact(wire.arguments_object(call.arguments)),
                },
                **native.get("calls", {}).get(call.id, {}),
            }
            for call in entry.calls
        ]
        message = {"role": "assistant", "content": entry.text or None, "tool_calls": calls}
        return wire.dump(message | native.get("message", {}))

    def _id(self, call_id: str) -> str:
        if "stral" in self._model.lower() and not re.fullmatch(r"[a-zA-Z0-9]{9}", call_id):
            return wire.made_id(call_id)  # Mistral's models take no other shape.
        return super()._id(call_id)

    def _read(self, data: Json, sent: bytes) -> Reply:
        choice = data["choices"][0]
        message = choice["message"]
        calls = message.get("tool_calls") or []
        self._name_calls(calls, "id", sent)
        text = _answer(message.get("content"))
        finish = wire.string(choice.get("finish_reason")) or "unknown"
        unfinished = "" if finish in ("stop", "tool_calls", "eos") else finish
        if message.get("refusal"):
            text, unfinished = wire.string(message["refusal"]), "refusal"
        elif not (calls or unfinished) and (tag := re.match(r"\s*<(think|tool_call)>", text)):
            unfinished = f"unparsed {tag[1]} tag"
        reasoning = {key: message[key] for key in _REASONING if message.get(key)}
        # Gemini signs each call.
        signed = {call["id"]: {"extra_content": call["extra_content"]} for call in calls if call.get("extra_content")}
        return Reply(
            text=text,
            calls=tuple(map(_call, calls)),
            unfinished=unfinished,
            usage=wire.openai_usage(data.get("usage"), "prompt_tokens", "completion_tokens"),
            native={"model": self.name, "message": reasoning, "calls": signed}
            if calls and (reasoning or signed)
            else None,
        )

    def _client(self, context: Context) -> AsyncOpenAI:
        return _client_class()(**self._options(context), admin_api_key="")

    def _listing(self) -> prices.Listing | None:
        return None if self.price or _is_local(self.base_url) else prices.find(self._model, url=self.base_url)

    async def _look_up(self, context: Context) -> Finding:
        """Many servers can list their models but not fetch one."""
        try:
            content = await self._exchange(context, self._models_path)
        except ModelError as error:
            if not re.match(rf"{re.escape(self.name)} answered (404|405|501):", str(error)):
                raise
            fix = "check base_url, which usually ends in /v1, or try `allswell run --dry-run`"
            return Finding("warn", f"{self.name} could not be checked, since its server lists no models", fix)
        try:
            listed = json.loads(content)
            names = [str(model["id"]) for model in (listed if isinstance(listed, list) else listed["data"] or ())]
        except (LookupError, TypeError, ValueError):
            raise self._not_an_api(content) from None
        if {self._model, f"{self._model}:latest", f"models/{self._model}"}.intersection(names):
            return Finding("ok", f"{self.name} is among the server's models")
        return self._unlisted(", ".join(get_close_matches(self._model, names, cutoff=0)) or "none")

    def _unlisted(self, nearest: str) -> Finding:
        # A server with one model often answers to any name.
        return Finding("warn", f"{self.name} is not among the server's models", f"check the name (nearest: {nearest})")


@functools.cache
def _is_local(url: str) -> bool:
    return bool(_LOOPBACK.fullmatch(urlsplit(url).hostname or ""))


def _call(call: Json) -> ToolCall:
    function = call["function"]
    return ToolCall(call["id"], wire.string(function.get("name")), wire.arguments_text(function.get("arguments")))


def _answer(content: object) -> str:
    """The text without the reasoning before it. Some chat templates open the tag themselves."""
    if isinstance(content, list):
        content = "".join(part["text"] for part in content if part["type"] == "text")
    text = wire.string(content)
    thought, closed, answer = text.partition("</think>")
    opened = thought.lstrip().startswith("<think>") or (thought.endswith("\n") and "<think>" not in thought)
    return answer.lstrip() if closed and opened else text


def _ollama_url(value: object) -> object:
    """Takes what OLLAMA_HOST takes: the scheme, the port and `/v1` may be left out."""
    if not isinstance(value, str):
        return value
    url = urlsplit(value if "://" in value else f"http://{value}")
    host = re.sub(r"^(0\.0\.0\.0)?(?=:|$)", "127.0.0.1", url.netloc)
    port = "" if "://" in value or url.port else ":11434"
    return f"{url.scheme}://{host}{port}{url.path.rstrip('/') or '/v1'}"


class OllamaModel(CompatibleModel):
    """A model served by Ollama. It costs nothing, and a prompt that Ollama cuts is an error."""

    base_url: Annotated[Url, BeforeValidator(_ollama_url)] = Field(
        "http://localhost:11434/v1", description="By default `$OLLAMA_HOST`, or else this machine."
    )

    @classmethod
    def variables(cls) -> dict[str, str]:
        return {"base_url": "OLLAMA_HOST"}

    def cost(self, usage: Usage) -> float | None:
        return super().cost(usage) or 0.0

    def window(self) -> int:
        return self.context or 4096

    async def call(self, context: Context, body: bytes) -> Reply:
        reply = await super().call(context, body)
        fix = "start Ollama with a larger OLLAMA_CONTEXT_LENGTH, and set the model's context to the same number"
        if reply.usage and self._was_cut(body, reply.usage.input):
            raise ModelError(f"Ollama cut the prompt for {self.name} to {reply.usage.input:,} tokens; {fix}", "context")
        # One short message dropped does not show in the count. It takes a context smaller than the one we plan for.
        most = len(body) // 3
        if most > 1024 and (real := await self._real_context(context)) and real < min(most, self.window()):
            said = f"Ollama gives {self.name} only {real:,} tokens of context and may have cut the prompt"
            raise ModelError(f"{said}; {fix}", "context")
        return reply

    async def _real_context(self, context: Context) -> int | None:
        """Known only while the model is loaded, and only where no proxy hides Ollama's own API."""
        with contextlib.suppress(ModelError, LookupError, TypeError, ValueError):
            loaded = json.loads(await self._exchange(context, f"{self.base_url.removesuffix('/v1')}/api/ps"))
            for model in loaded["models"]:
                if model["name"] in (self._model, f"{self._model}:latest"):
                    return int(model["context_length"])
        return None

    async def diagnose(self, context: Context) -> Sequence[Finding]:
        findings = [*await super().diagnose(context)]
        if not self.context:
            fix = "start Ollama with OLLAMA_CONTEXT_LENGTH=16384 or more, and set the model's context to the same"
            findings.append(Finding("warn", f"{self.name} is taken to hold only {self.window():,} tokens", fix))
        return findings

    def _was_cut(self, body: bytes, reported: int) -> bool:
        """Ollama drops old messages, then cuts the rest to its context or half of it. Only the count shows it."""
        texts = [message["content"] or "" for message in json.loads(body)["messages"]]
        # Tokenizers split at least between words, numbers and punctuation, so the prompt had no fewer tokens.
        fewest = sum(len(re.findall(r"[^\W\d_]+|\d{1,3}|[^\w\s]{2,}", text)) for text in texts)
        sizes = (self.window(), *(2**power for power in range(10, 19)))
        at_a_limit = any(abs(reported - size) <= 2 for size in sizes) and len(body) > 3 * reported
        return at_a_limit or fewest > max(reported, 512)

    def _listing(self) -> None:
        return None

    def _unlisted(self, nearest: str) -> Finding:
        return Finding("fail", f"Ollama does not have {self._model}", f"ollama pull {self._model} (it has: {nearest})")
