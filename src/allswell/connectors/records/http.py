"""Any web address as the gate: a health check, or the records of a JSON API."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import BeforeValidator, Field, field_validator, model_validator

from allswell.connectors.records import paths
from allswell.connectors.records.address import Address, redirect, require_success
from allswell.connectors.records.checks import Result, findings
from allswell.connectors.records.listing import ListingSource
from allswell.connectors.records.paging import Paging, next_link
from allswell.errors import Unreadable, describe
from allswell.protocols.context import Context, Finding
from allswell.protocols.settings import keep_if_secret
from allswell.protocols.source import Item, Reading
from allswell.redaction import redact
from allswell.text import Json, compact, cut, fingerprint, shorten
from allswell.tools.exchange import content_of
from allswell.tools.results import jsonable

if TYPE_CHECKING:
    import httpx2

MAX_PAGES = 100
MAX_BYTES = 50_000_000
_UNPAGED = "only the first page is read, and there are more; set `paging: link`, or `paging: none` if that is meant"

Scalar = str | bool | int | float


class HttpSource(Address, ListingSource):
    """A health check by its status, or with `records` the records of a JSON API."""

    method: Annotated[Literal["GET", "HEAD", "POST"], BeforeValidator(lambda v: str(v).strip().upper())] | None = Field(
        None, description="By default `GET`, and `POST` with a body. The request must change nothing."
    )
    query: dict[str, Scalar | list[Scalar]] = Field({}, description="Parameters to add to the address.")
    body: Json | list[Any] | str | None = Field(None, description="Text is sent as it is, and anything else as JSON.")
    contains: str | None = Field(None, description="For a check: text that a healthy reply holds.")
    records: paths.Path | None = Field(None, description='A JMESPath expression for the records. `"@"` is the top.')
    paging: Paging | None = Field(None, description="How to get the next page. By default only the first is read.")
    open: bool = Field(False, description="It lists what is still open, so a record that leaves it is resolved.")

    @field_validator("query")
    @classmethod
    def _keep_secrets(cls, query: Json) -> Json:
        for name, values in query.items():
            for value in values if isinstance(values, list) else [values]:
                keep_if_secret(name, str(value))
        return query

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.contains and not self.is_check:
            raise ValueError("contains is for a check; for records, write a condition such as `when: status != ok`")
        if self.method == "HEAD" and (self.contains or not self.is_check):
            raise ValueError("the reply to HEAD has no body to read; remove method")
        if self.paging and self.paging.by in ("offset", "page") and "[?" in (self.records or ""):
            raise ValueError("this paging counts the records, so records cannot filter them; use query or when")
        return self

    @property
    def is_check(self) -> bool:
        return not self.written("records", "id", "fields", "when", "paging", "open")

    def lists_what_is_open(self) -> bool:
        return self.open

    def targets(self) -> Sequence[str]:
        # Without the query, so that a new token or filter does not report everything again.
        url = urlsplit(self.url)
        return (url.netloc.rpartition("@")[2] + url.path,)

    async def read(self, context: Context, target: str, cursor: Json | None, since: datetime) -> Reading:
        if self.is_check:
            return self.checks(context).follow([await self._check_health(context)], cursor)
        records, last = await self._pages(context)
        warnings = [_UNPAGED] if self.paging is None and next_link(last) else []
        return replace(await self.reading_of(context, records, cursor), warnings=warnings)

    async def list_records(self, context: Context) -> Sequence[Any]:
        return (await self._pages(context))[0]

    async def diagnose(self, context: Context) -> Sequence[Finding]:
        if not self.is_check:
            return await super().diagnose(context)
        kind = Finding("ok", "it is a health check; to read the reply's JSON, set `records`")
        return [kind, *findings([await self._check_health(context)])]

    async def _check_health(self, context: Context) -> Result:
        """No answer is what a check is there to notice, so it is a failure and not an unreadable source."""

        def result(problem: str, text: str = "") -> Result:
            return Result(self.shown, bool(problem), Item(id="check", title=problem, text=text))

        try:
            response = await self._request(context, self._first_url(), self.body)
        except Unreadable as error:
            if error.cause != "unreachable":
                raise
            return result(f"no answer ({describe(error)})")
        if response.has_redirect_location:
            return result(redirect(response))
        if response.is_success and (self.contains or "") in response.text:
            return result("")
        content = content_of(response) if response.content else ""
        text = cut(redact(content if isinstance(content, str) else compact(content)), 1500)
        lacking = f" without “{self.contains}”" if response.is_success else ""
        return result(f"answered {response.status_code}{lacking}" + (f": {shorten(text, 80)}" if text else ""), text)

    async def _pages(self, context: Context) -> tuple[list[Any], httpx2.Response]:
        """All or nothing: a record on a page that was not read would pass for one that has gone."""
        url, body, paging = self._first_url(), self.body, self.paging or Paging(by="none")
        param = paging.param or paging.by
        place: Any = _at(body, param) if isinstance(body, dict) else url.params.get(param)
        records: list[Any] = []
        seen, size = set[str](), 0
        for _ in range(MAX_PAGES):
            response = await self._request(context, url, body)
            value = self._json(response)
            page = paths.records_in(value, self.records)
            records += page
            if (size := size + len(response.content)) > MAX_BYTES:
                raise Unreadable(f"its pages hold over {MAX_BYTES // 10**6} MB; ask for less", "too_large")
            if (place := paging.following(response, value, len(page), place)) is None:
                return records, response
            if (mark := fingerprint(page or place)) in seen:
                raise Unreadable("the same page came twice; check paging", "bad_reply")
            seen.add(mark)
            if paging.by == "link":
                url = _on_same_server(url, response.url.join(str(place)))
            elif isinstance(body, dict):
                body = _with(body, param, place)
            else:
                url = url.copy_set_param(param, place)
        raise Unreadable(f"it has over {MAX_PAGES} pages; ask for fewer records or for larger pages", "too_large")

    def _first_url(self) -> httpx2.URL:
        import httpx2

        return httpx2.URL(self.url).copy_merge_params(self.query) if self.query else httpx2.URL(self.url)

    async def _request(self, context: Context, url: httpx2.URL, body: object) -> httpx2.Response:
        sent: Json = {} if body is None else {"content": body} if isinstance(body, str) else {"json": jsonable(body)}
        method = self.method or ("POST" if sent else "GET")
        # A check that followed a redirect would take a sign-in page for a healthy service.
        accept, redirects = ("*/*", False) if self.is_check else ("application/json", True)
        return await self.ask(context, method, str(url), accept=accept, redirects=redirects, **sent)

    def _json(self, response: httpx2.Response) -> Any:
        # Jira serves a dead token as it would a stranger: with 200, and no issues.
        if (reason := response.headers.get("x-seraph-loginreason", "")).endswith(("FAILED", "DENIED")):
            raise Unreadable(f"Jira did not accept the login ({reason})", "credentials")
        require_success(response)
        value = paths.parse(response.text.removeprefix("\ufeff"), "the reply")
        # GraphQL reports a failure with 200 too, perhaps beside a part of the data.
        if isinstance(value, dict) and value.get("errors") and ("data" in value or _at(self.body, "query")):
            said = value["errors"]
            with contextlib.suppress(LookupError, TypeError):
                said = said[0]["message"]
            raise Unreadable(f"the reply holds an error: {shorten(str(said), 200)}", "bad_reply")
        return value


def _on_same_server(url: httpx2.URL, link: httpx2.URL) -> httpx2.URL:
    if (link.scheme, link.netloc) != (url.scheme, url.netloc):
        where = f"{link.scheme}://{link.netloc.decode()}"
        raise Unreadable(f"its next page is at {where}, which is not in url; use `paging: page` or a cursor", "access")
    return link


def _at(body: object, key: str) -> Any:
    for step in key.split("."):
        body = body.get(step) if isinstance(body, dict) else None
    return body


def _with(body: Json, key: str, value: Any) -> Json:
    first, dot, rest = key.partition(".")
    return body | {first: _with(body.get(first) or {}, rest, value) if dot else value}
