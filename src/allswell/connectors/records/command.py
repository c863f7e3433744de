"""Any program as the gate."""

import re
import shlex
from collections.abc import Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, SecretStr, field_validator, model_validator

from allswell import redaction
from allswell.connectors.records import paths, process
from allswell.connectors.records.checks import Result, findings, gist
from allswell.connectors.records.source import MAX_RECORDS, RecordSource
from allswell.errors import Unreadable
from allswell.protocols.context import Context, Finding
from allswell.protocols.settings import Duration, as_list, lower, reveal
from allswell.protocols.source import Item, Reading
from allswell.text import Json, head, shorten
from allswell.threads import in_thread

OUTPUT_KEPT = 1500
MAX_LINE = 2000
_SHELL_WORD = re.compile(r"\|\|?|&&?|\d?>>?(&\d|/.*)?|<")
_SHELL = re.compile(r"(ba|da|z|k|fi)?sh")
_COLOUR = re.compile(r"\x1b\[[\d;]*[mK]")
_SECRET_NAME = re.compile("TOKEN|SECRET|PASSW|KEY$|CREDENTIAL", re.IGNORECASE)
_NO_SECRET = ("PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "TZ")


def _word(value: object) -> object:
    """YAML reads `false` and `8080` as a boolean and a number."""
    return str(value).lower() if isinstance(value, int | float) else value


def _words(run: object) -> object:
    if isinstance(run, str):
        run = shlex.split(run)
        if any(_SHELL_WORD.fullmatch(word) for word in run):
            raise ValueError('no shell is used, so | && and > would not work; name one, as in [sh, -c, "a | b"]')
    return [_word(word) for word in run] if isinstance(run, list | tuple) else [_word(run)]


class CommandSource(RecordSource):
    """A program that is run on every read: a check by its exit code, or a source of records."""

    run: Annotated[tuple[str, ...], BeforeValidator(_words, json_schema_input_type=str | list[str | float | bool])] = (
        Field(description="The program and its arguments. It starts in the home, and no shell is used.")
    )
    env: dict[str, Annotated[SecretStr, BeforeValidator(_word)]] = Field({}, description="Its whole environment.")
    output: Annotated[Literal["check", "lines", "json", "json_lines"], BeforeValidator(lower)] = Field(
        "check", description="`check` goes by the exit code. `lines`, `json` and `json_lines` give records."
    )
    pattern: str | None = Field(
        None, description="With `lines`: a regular expression, whose named groups become a record's keys."
    )
    records: paths.Path | None = Field(None, description="With `json`: a JMESPath expression for the records.")
    exit_codes: Annotated[tuple[int, ...], BeforeValidator(as_list, json_schema_input_type=int | list[int])] = Field(
        (0,), min_length=1, description="Those that mean success."
    )
    timeout: Duration = Field(timedelta(seconds=30), description="After this long it is killed, with its children.")

    @field_validator("run")
    @classmethod
    def _has_program(cls, run: tuple[str, ...]) -> tuple[str, ...]:
        if not run or not run[0].strip():
            raise ValueError("name a program and its arguments, as in [df, -P, /]")
        if " " in run[0] and "/" not in run[0].split()[0]:
            raise ValueError("put a comma between the program and each argument, as in [df, -P, /]")
        return run

    @field_validator("env")
    @classmethod
    def _keep_secrets(cls, env: dict[str, SecretStr]) -> dict[str, SecretStr]:
        """Not every value: a word such as `production` would vanish from all that any agent reads."""
        for name, value in reveal(env).items():
            if not name or "=" in name:
                raise ValueError("write each variable as NAME: value")
            if name not in _NO_SECRET and (redaction.redact(value) != value or _SECRET_NAME.search(name)):
                redaction.add_credential(value)
        return env

    @field_validator("pattern")
    @classmethod
    def _has_groups(cls, pattern: str | None) -> str | None:
        try:
            if pattern is not None and not re.compile(pattern).groupindex:
                raise ValueError(r"name the parts to keep, as in '(?P<used>\d+)%'")
        except re.error as error:
            raise ValueError(f"is not a regular expression ({error}); a group is written (?P<name>...)") from None
        return pattern

    @model_validator(mode="after")
    def _suits_output(self) -> Self:
        if self.pattern and self.output != "lines":
            raise ValueError("pattern goes with `output: lines`; add that")
        if self.records and self.output != "json":
            raise ValueError("records goes with `output: json`; add that")
        if self.is_check and (keys := self.written("id", "fields", "when")):
            raise ValueError(f"{keys[0]} needs records; add `output: lines` or `output: json`")
        return self

    @property
    def is_check(self) -> bool:
        return self.output == "check"

    def first_read_starts(self, now: datetime) -> datetime | None:
        return None

    async def read(self, context: Context, target: str, cursor: Json | None, since: datetime) -> Reading:
        if self.is_check:
            return self.checks(context).follow([self._result(await self._run(context))], cursor)
        records = await self._list(context)
        return await in_thread(lambda: self.news(context, records, cursor))

    async def diagnose(self, context: Context) -> Sequence[Finding]:
        if self.is_check:
            return findings([self._result(await self._run(context))])
        return findings(self.judged(await self._list(context), self.when)) if self.when else ()

    async def _list(self, context: Context) -> list[Any]:
        ended = await self._run(context)
        if ended.code not in self.exit_codes:
            raise Unreadable(f"{Path(self.run[0]).name} {_how(ended.code, _shown(ended.err or ended.out))}")
        return await in_thread(lambda: self._records(ended.out))

    async def _run(self, context: Context) -> process.Ended:
        seconds = self.timeout.total_seconds()
        return await process.run(self.run, reveal(self.env), context.home, seconds, merged=self.is_check)

    def _result(self, ended: process.Ended) -> Result:
        name, failing, output = Path(self.run[0]).name, ended.code not in self.exit_codes, _shown(ended.out)
        item = Item(id="check", title=_how(ended.code, output) if failing else gist(output), text=output)
        return Result("The check" if _SHELL.fullmatch(name) else name, failing, item)

    def _records(self, out: str) -> list[Any]:
        if self.output == "json":
            return paths.records_in(paths.parse(out, "the output"), self.records)
        out = redaction.mask_multiline(_COLOUR.sub("", out).replace("\r\n", "\n"))
        lines = [line.strip() for line in out.split("\n") if line.strip()]
        if len(lines) > MAX_RECORDS:
            raise Unreadable(f"the output has over {MAX_RECORDS:,} lines; make it write fewer", "too_large")
        if self.output == "json_lines":
            return [paths.parse(line, "a line of the output") for line in lines]
        if self.pattern is None:
            return list(map(redaction.unmask, lines))
        pattern = re.compile(self.pattern)
        records = [found.groupdict() for line in lines if (found := pattern.search(head(line, MAX_LINE)))]
        if lines and not records:
            last = shorten(redaction.unmask(lines[-1]), 120)
            raise Unreadable(f"no line matches pattern; the last is: {last}", "bad_reply")
        return [redaction.in_strings(record, redaction.unmask) for record in records]


def _shown(output: str) -> str:
    """Its two ends: some programs say what is wrong first, and others last."""
    text = redaction.redact(_COLOUR.sub("", output)).strip()
    if len(text) <= OUTPUT_KEPT:
        return text
    start = OUTPUT_KEPT // 3
    return f"{text[:start]}\n[… cut: {len(text) - OUTPUT_KEPT:,} characters]\n{text[start - OUTPUT_KEPT :]}"


def _how(code: int, output: str) -> str:
    ending = f"exited with {code}" if code >= 0 else f"was ended by signal {-code}"
    return f"{ending}, saying: {gist(output)}" if output else ending
