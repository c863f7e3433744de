"""The settings and behaviour that the `github` and `gitea` sources share."""

import re
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Self

from pydantic import Field, field_validator, model_validator

from allswell.connectors.forge.api import Api
from allswell.connectors.forge.rows import REPO, Issue, parse
from allswell.connectors.forge.scan import Scan
from allswell.connectors.forge.thread import Thread
from allswell.connectors.forge.waiting import WAITING
from allswell.errors import Unreadable, describe
from allswell.protocols.context import Context, Finding
from allswell.protocols.settings import Duration, Secret, Strings, Url
from allswell.protocols.source import Item, Reading, Source
from allswell.text import Json


class ForgeSource(Source):
    repo: Strings = Field((), description="`OWNER/NAME`, or a list of them.")
    token: Secret | None = Field(None, description="It needs only to read. Public repositories work without one.")
    me: str = Field("", description="Your login. Review requests, assignments and mentions are addressed to you.")
    waiting: bool = Field(
        False, description="Also read what waits for your review or is assigned to you, in any repository, of any age."
    )
    base_url: Url = Field(description="The API root.")
    timeout: Duration = Field(timedelta(seconds=30), description="For one request.")

    @field_validator("repo")
    @classmethod
    def _repositories(cls, written: tuple[str, ...]) -> tuple[str, ...]:
        # Both services ignore letter case, so it must not make a second target.
        names = [name.strip().strip("/").lower() for name in written]
        if not all(re.fullmatch(REPO, name, re.ASCII) for name in names):
            raise ValueError("write OWNER/NAME, such as acme/api, or a list such as [acme/api, acme/web]")
        return tuple(dict.fromkeys(names))

    @field_validator("me")
    @classmethod
    def _login(cls, written: str) -> str:
        login = written.strip().removeprefix("@")
        if not re.fullmatch(r"[\w.-]*(\[bot\])?", login):
            raise ValueError("write your login, such as dana, not your name or address")
        return login

    @model_validator(mode="after")
    def _something_to_read(self) -> Self:
        if not self.repo and not self.waiting:
            raise ValueError("give repo, or waiting: true, or both")
        if self.waiting and not self.me:
            raise ValueError("waiting needs me, your login")
        return self

    @abstractmethod
    def _api(self, context: Context) -> Api: ...

    def targets(self) -> Sequence[str]:
        return (*self.repo, WAITING) if self.waiting else self.repo

    def urls(self) -> Sequence[str]:
        return (self.base_url,)

    def first_read_starts(self, now: datetime) -> datetime | None:
        return super().first_read_starts(now) if self.repo else None

    async def read(self, context: Context, target: str, cursor: Json | None, since: datetime) -> Reading:
        return await Scan(self._api(context), target, cursor, since).read()

    async def recheck(self, context: Context, target: str, item: Item) -> Item | None:
        if not (ref := item.ref):  # A release.
            return item
        api = self._api(context)
        row = await api.issue(ref["repo"], ref["number"], pull=ref["pull"])
        if row is None:
            return None
        thread = Thread(ref["repo"], parse(Issue, row), self.me, ref["my_team"])
        if item.open and not thread.open:
            return None
        await thread.read_state(api)
        if ref["asked_after"] is not None and thread.my_last_review > ref["asked_after"] and not thread.asked_by_name:
            return None
        return replace(item, tags=thread.tags(), open=thread.open)

    async def diagnose(self, context: Context) -> Sequence[Finding]:
        api = self._api(context)
        try:
            for repo in self.repo:
                await api.one(f"/repos/{repo}")
            if self.waiting:
                await api.search(review=True)
        except Unreadable as error:
            problem, _, fix = describe(error).rpartition("; ")
            return [Finding("fail", problem or fix, fix if problem else "check base_url and the network")]
        return list(api.findings.values()) or [Finding("ok", self._verdict_on_token(api))]

    def _verdict_on_token(self, api: Api) -> str:
        if self.token is None:
            return f"{api.name} can be read without a token"
        if api.read_only:
            return "the token works, and can only read"
        return f"the token works; {api.name} does not say whether it can write"
