"""Errors, sorted by who must act."""

from typing import Literal, get_args

from allswell.redaction import redact

# Why something outside failed. The reader is told this in their language, with the detail after it.
Cause = Literal["credentials", "access", "missing", "rate_limit", "unreachable", "bad_reply", "too_large", "other"]


class AllswellError(Exception):
    """The message is complete, names the fix, and is shown without a traceback."""


class UsageError(AllswellError):
    """The owner wrote or asked for something wrong. Nothing was changed. Commands exit 2."""


class StoreError(AllswellError):
    """The database cannot be used. It is never replaced by an empty one."""


class Unreadable(AllswellError):
    """A source, or a destination's history, could not be read. Never the same as "nothing there"."""

    def __init__(self, detail: str, cause: Cause = "other") -> None:
        super().__init__(detail)
        self.cause: Cause = cause if cause in get_args(Cause) else "other"

    @property
    def passing(self) -> bool:
        """Whether trying again soon may help."""
        return self.cause in ("rate_limit", "unreachable", "bad_reply")


class NotSent(AllswellError):
    """An effect certainly did not happen. Any other exception from a send means that it may have.

    `permanent` is for a message that can never go, such as one to an address that does not exist. A fault that the
    owner can mend (a dead token, a missing invitation) is not permanent: the message waits for the repair.
    """

    def __init__(self, detail: str = "not sent", *, permanent: bool = False, retry_after: float | None = None) -> None:
        super().__init__(detail)
        self.permanent = permanent
        self.retry_after = retry_after


class IllegalMove(Exception):
    """A bug: an item or an outbox row was to change its state in a way that its table does not have."""


def describe(error: BaseException) -> str:
    """One line about an exception that is safe to store and to show."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    detail = " ".join(redact(str(error)).split())[:500]
    if isinstance(error, AllswellError):
        return detail
    return f"{type(error).__name__}: {detail}" if detail else type(error).__name__
