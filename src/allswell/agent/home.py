"""A home: a folder of agent files, with their variables, shared settings and state."""

import os
import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote, unquote

from allswell import redaction
from allswell.agent.load import load_file
from allswell.agent.problems import AgentFileError, suggest
from allswell.agent.shared import Shared, read_shared
from allswell.agent.spec import NAME, STATE_FOLDER, AgentSpec, Budget
from allswell.agent.variables import Variables
from allswell.errors import UsageError
from allswell.text import visible

# Hidden files, and what editors leave beside an open one.
_NOT_THE_OWNERS = (".", "~", "#")


class Home:
    """Nothing is read once and for all: every call sees the files as they are now."""

    DEFAULT_DATABASE = f"sqlite:///{STATE_FOLDER}/state.db"

    def __init__(self, path: Path | str, environ: Mapping[str, str] | None = None) -> None:
        self.path = Path(path).expanduser().resolve()
        self.environ = environ
        self._claims: dict[str, list[Path]] = {}

    @classmethod
    def find(cls, option: Path | None = None, environ: Mapping[str, str] | None = None) -> "Home":
        """`--home`, else `ALLSWELL_HOME`, else the current folder."""
        home = cls(option or (os.environ if environ is None else environ).get("ALLSWELL_HOME") or Path(), environ)
        if not home.path.is_dir():
            raise UsageError(f"{home.path} is not a folder; set {'--home' if option else 'ALLSWELL_HOME'} to one")
        return home

    def files(self) -> list[Path]:
        try:
            with os.scandir(self.path) as entries:
                names = [entry.name for entry in entries if _is_agent(entry.name) and not entry.is_dir()]
        except OSError as error:
            raise UsageError(f"{self.path} cannot be listed ({error.strerror}); check the home's path") from None
        return [self.path / name for name in sorted(names)]

    def load_all(self) -> list[AgentSpec | AgentFileError]:
        """One result for each of `files()`, so that a broken agent stops no other."""
        results = {path: self._try(path) for path in self.files()}
        claims = defaultdict(list)
        for path, result in results.items():
            if isinstance(result, AgentSpec):
                claims[result.name].append(path)
        for name, paths in claims.items():
            if len(paths) > 1:
                results |= {path: _clash(name, path, paths) for path in paths}
        # A file that breaks keeps its name, so that asking for the agent gives the file's error.
        for name, paths in self._claims.items():
            if name not in claims and isinstance(results.get(paths[0]), AgentFileError):
                claims[name] = paths[:1]
        self._claims = dict(claims)
        return list(results.values())

    def load(self, name: str) -> AgentSpec:
        """Reads one file where it can: the one that had this name at the last `load_all`, or else `NAME.md`."""
        likely = self._claims.get(name, [self.path / f"{name}.md"])
        if len(likely) == 1 and NAME.fullmatch(name) and _is_agent(likely[0].name):
            spec = self._try(likely[0])
            if isinstance(spec, AgentSpec) and spec.name == name:
                return spec
        broken = {}
        for result in self.load_all():
            if isinstance(result, AgentFileError):
                assert result.path is not None
                broken[result.path] = result
            elif result.name == name:
                return result
        for path, error in broken.items():
            if path.stem == name or path in self._claims.get(name, ()):
                raise error
        known = {*self._claims, *(path.stem for path in broken)}
        fix = suggest(name, known) if known else "it has no agent files, so pass --home or run `allswell init`"
        raise UsageError(visible(f"no agent is named `{name}` in {self.path}; {fix}"))

    def variable(self, name: str) -> str | None:
        """From the environment, then `.env`."""
        return Variables(self.path, self.environ).get(name)

    def database_url(self) -> str:
        url = self.variable("ALLSWELL_DB") or self.DEFAULT_DATABASE
        for password in re.finditer(r"://[^:/@]*:(.+)@|[?&]password=([^&]+)", url):
            redaction.add_credential(password[1] or password[2])
            redaction.add_credential(unquote(password[1] or password[2]))
        # A relative path starts at the home, or cron and a terminal would each have a state of their own.
        relative = r"^sqlite[+\w]*:///(?!/|:memory:|file:|$)"
        return re.sub(relative, lambda scheme: f"{scheme[0]}{quote(str(self.path))}/", url)

    def budget(self) -> Budget:
        """Over all agents together. It has no defaults."""
        return Shared.parse(self.path, read_shared(self.path)).budget(Variables(self.path, self.environ))

    def _try(self, path: Path) -> AgentSpec | AgentFileError:
        try:
            return load_file(path, environ=self.environ)
        except AgentFileError as error:
            return error


def _is_agent(file_name: str) -> bool:
    name = file_name.lower()
    return name.endswith(".md") and name != "readme.md" and not name.startswith(_NOT_THE_OWNERS)


def _clash(name: str, path: Path, paths: list[Path]) -> AgentFileError:
    other = next(other for other in paths if other != path)
    return AgentFileError(f"{path}:1: {other.name} is also named `{name}`; give each its own `name`", path)
