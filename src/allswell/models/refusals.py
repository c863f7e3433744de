"""Sorts a provider's errors by who must act."""

import re
from typing import Any

from allswell.protocols.model import ModelError
from allswell.redaction import redact
from allswell.text import compact, plain, shorten

# Being out of money comes as 400, 402 or 429, and waiting does not help.
_OUT_OF_MONEY = re.compile(
    r"insufficient_quota|credit.balance|billing_error|spend_limit|usage_limit_exceeded|specified \w* ?API usage limits",
    re.IGNORECASE,
)
# "Request too large" comes as 429 when one request is over a whole minute's allowance.
_TOO_LONG = re.compile(
    r"context.(length|window|size|limit)|(prompt|input) is too long|request.too.large|input token count", re.IGNORECASE
)
_PASSING = re.compile(r"server_error|api_error|overloaded|rate_limit")
_FIXES = {
    401: "check the model's api_key",
    403: "check that the api_key may use this model",
    404: "check the model's name and base_url",
}


def refusal(name: str, status: int, body: Any, retry_after: float | None = None) -> ModelError:
    """`body` is the parsed JSON, or the text. The status is 200 where a gateway reports an error inside a reply."""
    error = body[0] if isinstance(body, list) and body else body
    error = error.get("error") or error if isinstance(error, dict) else error
    message = error.get("message") or error.get("detail") or error if isinstance(error, dict) else error
    said = f"{name} answered {status}: {shorten(plain(redact(str(message))), 250).rstrip('.') or 'no reason given'}"
    words, free = compact(error), 300 <= status < 500
    if status == 200 and isinstance(error, dict) and isinstance(error.get("code"), int):
        status = error["code"]
    if status == 402 or _OUT_OF_MONEY.search(words):
        return ModelError(f"{said}; add credit or raise the limit with the provider", "account", free=free)
    if status in _FIXES:
        return ModelError(f"{said}; {_FIXES[status]}", "account", free=free)
    if 300 <= status < 400 or status == 405:
        return ModelError(f"{said}; check the model's base_url", "account", free=free)
    if "does not support tools" in words:
        return ModelError(f"{said}; choose a model that can call tools", "account", free=free)
    if status == 413 or _TOO_LONG.search(words):
        return ModelError(f"{said}; set the model's context to what it can take", "context", free=free)
    if status in (408, 409, 429) or status >= 500 or (status == 200 and _PASSING.search(words)):
        return ModelError(said, "passing", free=free, retry_after=retry_after)
    return ModelError(said, "request", free=free)
