"""A model turns a request into bytes, and one HTTP exchange into a reply."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, Literal

from pydantic import Field

from allswell.errors import AllswellError
from allswell.protocols.context import Context, Finding
from allswell.protocols.settings import Duration, Extensible, Secret, Settings, Url
from allswell.text import Json


@dataclass(frozen=True)
class ToolCall:
    id: str
    """Never empty, and unique within its reply."""
    name: str
    arguments: str
    """JSON text as the model wrote it, which may be broken."""


@dataclass(frozen=True, kw_only=True)
class Entry:
    """One message of the history. A `tool` entry answers a call of the `assistant` entry before it."""

    role: Literal["user", "assistant", "tool"]
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    call_id: str = ""
    is_error: bool = False
    native: Json | None = None
    """`Reply.native`, handed back."""
    stale: bool = False
    """What precedes it has been shortened since it was written, which voids reasoning that is bound to that."""
    encoded: dict[str, Any] = field(default_factory=dict, compare=False, repr=False)
    """A wire format may keep what it has encoded here, so that a long history is not encoded again on each turn."""


@dataclass(frozen=True, kw_only=True)
class Request:
    system: str
    history: Sequence[Entry]
    tools: Sequence[Json] = ()
    """Each `{name, description, parameters}`, sorted by name."""
    max_output: int = 4096
    must_call: bool = False
    """Only a tool call can end this task, so ask for one where the format can."""
    ongoing: bool = False
    """It belongs to a conversation, so its history will be sent again even if no tool is called."""


@dataclass(frozen=True)
class Usage:
    input: int
    """All input tokens, cached or not."""
    output: int
    cache_read: int = 0
    cache_write: int = 0


@dataclass(frozen=True, kw_only=True)
class Reply:
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    unfinished: str = ""
    """Why the model did not finish: `length`, `refusal`, or another word. Nothing of such a reply is used."""
    usage: Usage | None = None
    """`None` is unknown, not zero."""
    native: Json | None = None
    """What must go back to this provider intact, such as reasoning blocks. Other formats leave it out."""
    raw: str = ""
    """The body as it came, for `allswell trace`."""


ErrorKind = Literal["passing", "account", "request", "context", "refusal"]


class ModelError(AllswellError):
    """`passing` is worth retrying (429, 5xx, no connection). `account` needs the owner (key, quota, name, settings).

    The others are this request's own fault: `context` if it was too long, `refusal` if a filter stopped it.
    """

    def __init__(
        self,
        detail: str,
        kind: ErrorKind,
        *,
        free: bool = False,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(detail)
        self.kind = kind
        self.free = free  # It never connected or got a 4xx, so its reservation is released.
        self.retry_after = retry_after


class Price(Settings):
    """Dollars per million tokens."""

    input: float = Field(ge=0, description="Dollars per million input tokens.")
    output: float = Field(ge=0, description="Dollars per million output tokens.")


class Model(Extensible):
    """Subclass it: the fields are the keys of the `model` mapping."""

    name: str = Field(description="`PROVIDER:NAME`, such as `anthropic:claude-sonnet-5-6`.")
    base_url: Url | None = Field(None, description="The API root.")
    api_key: Secret | None = Field(None, description="By default, the provider's usual variable.")
    price: Price | None = Field(None, description="For a model whose price is not known, or to override it.")
    context: int | None = Field(None, ge=1024, description="The context window, in tokens.")
    timeout: Duration = Field(timedelta(minutes=5), description="For one call.")
    options: Json = Field({}, description="Further keys of each request's body, such as `temperature`.")

    @abstractmethod
    def encode(self, request: Request) -> bytes:
        """The exact body to send. A trace rebuilds it from the request, `name`, `options` and `context` alone."""

    @abstractmethod
    async def call(self, context: Context, body: bytes) -> Reply:
        """Make exactly one request. Raises `ModelError`."""

    async def stream(self, context: Context, body: bytes, on_text: Callable[[str], None]) -> Reply:
        """`call`, giving the text to `on_text` as it is written. Without this, a reply's text is shown when whole."""
        return await self.call(context, body)

    def cost(self, usage: Usage) -> float | None:
        """Dollars, or `None` if the price is unknown."""
        if self.price is None:
            return None
        return (usage.input * self.price.input + usage.output * self.price.output) / 1e6

    def window(self) -> int:
        """How many tokens a request and its reply may take together."""
        return self.context or 128_000

    def longest_reply(self) -> int:
        """Its `limits.output`, unless the agent sets one."""
        return 4096

    def urls(self) -> Sequence[str]:
        """The addresses that it calls, for the agent's allowlist."""
        return (self.base_url,) if self.base_url else ()

    @classmethod
    def variables(cls) -> dict[str, str]:
        """Settings that default to a variable, such as `{"api_key": "OPENAI_API_KEY"}`."""
        return {}

    async def diagnose(self, context: Context) -> Sequence[Finding]:
        """For `allswell doctor`: check the key and the name without paying for a call."""
        return ()
