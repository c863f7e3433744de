"""The built-in `fetch` tool: the model picks the URL, and the allowlist decides."""

from collections.abc import Sequence
from typing import Annotated, Literal
from urllib.parse import urljoin

from pydantic import AfterValidator, BeforeValidator, Field

from allswell import network
from allswell.errors import Unreadable
from allswell.protocols.context import Context
from allswell.protocols.settings import lower
from allswell.protocols.tool import Effect, Tool, ToolEntry
from allswell.tools.exchange import complaint, content_of
from allswell.tools.function import tool

MAX_REDIRECTS = 5


def _web_address(url: str) -> str:
    # Not `Url`, which registers a URL's password as a secret: the model must not choose what gets redacted.
    if not url.lower().startswith(("http://", "https://")):
        raise ValueError("send a whole URL that starts with https:// or http://")
    return url


class FetchEntry(ToolEntry):
    """Lets the model read pages on the agent's hosts."""

    fetch: Literal[True] = Field(description="`true`. The hosts are those in the agent file and `allow_hosts`.")
    effect: Annotated[Effect, BeforeValidator(lower)] = Field("read", description="It only sends `GET`.")

    async def open(self, context: Context) -> Sequence[Tool]:
        @tool
        async def fetch(url: Annotated[str, Field(max_length=2000), AfterValidator(_web_address)]) -> object:
            """Read a web page or a JSON address. Only hosts that the owner has allowed can be reached."""
            return await self._get(context, url)

        fetch.options = self
        return [fetch]

    async def _get(self, context: Context, url: str) -> object:
        # Hop by hop, because the client would read a redirect's own body without a limit.
        for _ in range(MAX_REDIRECTS + 1):
            response = await network.read(context.http, "GET", url, timeout=self.timeout.total_seconds())
            if response.is_success:
                return content_of(response)
            if not response.has_redirect_location:
                raise Unreadable(complaint(response), network.cause_of(response.status_code))
            url = urljoin(url, response.headers["location"])
        raise Unreadable(f"more than {MAX_REDIRECTS} redirects", "bad_reply")
