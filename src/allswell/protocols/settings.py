"""The kinds of value in an agent file, shared by the file's own keys and every connector's."""

import re
from datetime import timedelta
from typing import Annotated, Any, Literal
from urllib.parse import unquote, unquote_plus, urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    WithJsonSchema,
    model_validator,
)

from allswell import exits, redaction

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_SPAN = r"(\d{1,9}(?:\.\d+)?)\s*(ms|s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:ours?)?|d(?:ays?)?|w(?:eeks?)?)\s*"
# Taken for secrets, their values would be struck out of every item that mentions `application/json`.
_PUBLIC_HEADERS = {"user-agent", "accept", "accept-language", "content-type"}
_SETTING_HEADER = re.compile(
    r"(?:.*-)?(?:version|tenant|org|organization|project|workspace|team|region|env|environment|title|referer|origin)"
    r"(?:-?(?:id|name))?",
    re.IGNORECASE,
)
# By its ending, so `keyword` and `author` are none. Some keys and tokens only say what to read, as `projectKey` does.
_SECRET_PARAMETER = re.compile(
    r"""(?!.*(?:project|space|issue|repo|component|sort|order|group|partition|row|page|next|continuation|sync|skip)
        [-_.]?(?:key|token)$)
    .*(?:key|token|secret|pass(?:word|wd|phrase|code)|pwd|signature|hmac|jwt|credentials?|auth|authorization
        |(?<![a-z])(?:pass|sig))""",
    re.IGNORECASE | re.VERBOSE,
)
_LONGEST = timedelta(days=36500)


class Settings(BaseModel):
    """A mapping that the owner wrote. Unknown keys are errors; a field's description is its reference entry."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        defer_build=True,
        hide_input_in_errors=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
    )


class Extensible(Settings):
    """The base of each protocol that other people's classes implement."""

    @classmethod
    def __pydantic_init_subclass__(cls, **keywords: Any) -> None:
        super().__pydantic_init_subclass__(**keywords)
        exits.guard_methods(cls, next(base for base in cls.__mro__ if Extensible in base.__bases__))


def _duration(value: object) -> timedelta:
    if isinstance(value, timedelta):
        return value
    text = str(value).strip().lower()
    if not re.fullmatch(f"(?:{_SPAN})+", text):
        raise ValueError("write a number with a unit, such as 30s, 10m, 2h or 7d")
    seconds = sum(float(number) * _UNITS.get(unit, _UNITS[unit[0]]) for number, unit in re.findall(_SPAN, text))
    if not 0 < seconds <= _LONGEST.total_seconds():
        raise ValueError("must be more than zero and at most 100 years")
    return timedelta(seconds=seconds)


def _secret(value: SecretStr) -> SecretStr:
    secret = value.get_secret_value().strip()
    if not secret:
        raise ValueError("is empty")
    redaction.add_credential(secret)
    return SecretStr(secret)


def reveal(secrets: dict[str, SecretStr]) -> dict[str, str]:
    return {name: secret.get_secret_value() for name, secret in secrets.items()}


def _headers(headers: dict[str, SecretStr]) -> dict[str, SecretStr]:
    headers = {name: SecretStr(value.strip()) for name, value in reveal(headers).items()}
    for name, value in reveal(headers).items():
        if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII) or not re.fullmatch(r"[ -~]+", value):
            raise ValueError(f"{name!r}: a header is a name without spaces and a value of one line, both in ASCII")
        if name.lower() not in _PUBLIC_HEADERS and not _is_a_plain_setting(name, value):
            redaction.add_credential(value)
        if name.lower().endswith("authorization"):  # A server may quote the token without its `Bearer`.
            redaction.add_credential(value.split()[-1])
    return headers


def _is_a_plain_setting(name: str, value: str) -> bool:
    """Such as a tenant's name or an API's version, written out in the file. Addresses and items have those too."""
    return bool(_SETTING_HEADER.fullmatch(name)) and redaction.redact(value) == value


def keep_if_secret(name: str, value: str) -> None:
    """For a parameter of a query, which a reply may echo in its links. A tool's `{argument}` is not yet a value."""
    if _SECRET_PARAMETER.fullmatch(name) and not re.fullmatch(r"\{[\w-]+\}", value):
        redaction.add_credential(value)


def check_url(value: str) -> str:
    url = urlsplit(value)
    if url.scheme not in ("http", "https") or not url.hostname or url.port == 0:
        raise ValueError("must be a URL that starts with https:// or http://")
    if url.password:
        redaction.add_credential(url.password)
        redaction.add_credential(unquote(url.password))
    for name, _, written in (pair.partition("=") for pair in url.query.split("&")):
        for spelling in (written, unquote(written), unquote_plus(written)):
            keep_if_secret(unquote(name), spelling)
    return value


def as_list(value: object) -> object:
    """Lets one value stand for a list of one."""
    return value if isinstance(value, list | tuple) else [value]


def lower(value: object) -> object:
    """For fixed words, which people type in any letter case."""
    return value.strip().lower() if isinstance(value, str) else value


Duration = Annotated[
    timedelta,
    BeforeValidator(_duration),
    WithJsonSchema({"type": "string", "examples": ["30s", "10m", "2h", "7d"]}),
]
Secret = Annotated[SecretStr, AfterValidator(_secret)]
Headers = Annotated[dict[str, SecretStr], AfterValidator(_headers)]
Url = Annotated[str, AfterValidator(check_url)]
Strings = Annotated[tuple[str, ...], BeforeValidator(as_list, json_schema_input_type=str | list[str])]
Level = Literal["ask", "notify", "auto"]


class Approval(Settings):
    """How much an action may do by itself: a level alone, or a mapping."""

    level: Annotated[Level, BeforeValidator(lower)] = Field(
        "ask", description="`ask` waits for a person, `notify` acts and tells, `auto` just acts."
    )
    hold: Duration | None = Field(None, description="At `notify`: tell first, and wait this long for a veto.")
    expires: Duration = Field(timedelta(days=3), description="An unanswered request ends as a no after this long.")
    earn: int | None = Field(None, ge=1, description="Rise to `notify` after this many unchanged approvals in a row.")
    days: int = Field(0, ge=0, description="With `earn`: those approvals must span at least this many days.")

    @model_validator(mode="before")
    @classmethod
    def _from_level(cls, value: Any) -> Any:
        return {"level": value} if isinstance(value, str | int) else value

    @model_validator(mode="after")
    def _consistent(self) -> "Approval":
        if self.earn and self.level != "ask":
            raise ValueError("earn starts at ask; remove level")
        if self.days and not self.earn:
            raise ValueError("days goes with earn, as in {earn: 20, days: 14}")
        if self.hold and self.level != "notify" and not self.earn:
            raise ValueError("hold goes with level: notify, or with earn")
        return self
