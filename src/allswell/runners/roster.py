"""The agents that a runner has, and all that it does for them apart from choosing when."""

import logging
from collections.abc import Sequence

from allswell.agent.home import Home
from allswell.agent.load import AgentFileError
from allswell.agent.spec import AgentSpec
from allswell.alerts import broken
from allswell.errors import AllswellError, StoreError, describe
from allswell.runners import lost_state
from allswell.runners.files import Files
from allswell.runs import slots, triggers
from allswell.runtime import incidents
from allswell.runtime.record import Run
from allswell.runtime.scope import Interrupted, Runtime
from allswell.store.processes.locks import LockLost

logger = logging.getLogger("allswell")


class Roster:
    def __init__(self, runtime: Runtime, home: Home) -> None:
        self.runtime, self.files = runtime, Files(home)
        self.agents: dict[str, AgentSpec] = {}
        self.broken: dict[str, AgentFileError] = {}
        """By the name that the agent had when its file last loaded."""
        self.unstored: dict[str, StoreError] = {}
        """Agents whose last wake-up could not be stored. A nearly full disk may still take a tick's small write."""
        self.is_stale = True
        """A file has turned out to differ from what the roster has, say through Python that it imports."""
        self._last_good: dict[str, AgentSpec] = {}
        self._alike: dict[str, Sequence[str]] = {}
        self._published: dict[str, str] | None = None

    async def refresh(self) -> None:
        """Bring the roster and the stored agents in line with the files."""
        loaded = await self.files.everything()
        self.is_stale = False
        self.agents = {agent.name: agent for agent in loaded if isinstance(agent, AgentSpec)}
        errors = [error for error in loaded if isinstance(error, AgentFileError)]
        self.broken = dict(zip(broken.names(self.runtime, errors), errors, strict=True))
        self.broken |= broken.gone(self.runtime, self.files.path, {*self.agents, *self.broken})
        self._alike = broken.alike(self.runtime, self.broken)
        self._last_good = {name: agent for name, agent in self._last_good.items() if name in self.broken} | self.agents
        lost_state.notice(self.runtime, self.agents.values())
        self.enrol()
        incidents.close_unless(self.runtime, "file", lasts_for=self.broken, can_tell=self.agents)

    def enrol(self) -> None:
        """Needed now and then even without an edit: after the clock is set back, nothing else would come due."""
        slots.enrol_all(self.runtime, list(self.agents.values()))

    def publish(self) -> None:
        """For a runner that stays, so that copies of a file which differ can be noticed."""
        revisions = {name: agent.revision for name, agent in self.agents.items()}
        if revisions != self._published:
            self.runtime.process.publish(revisions)
            self._published = revisions

    def due(self) -> list[str]:
        """Names without a file here are left to the program that they belong to."""
        return sorted(triggers.due(self.runtime) & self.agents.keys())

    async def advance(self, name: str) -> list[Run]:
        """With its file as it is now. If that is gone or broken, nothing runs, and the next refresh says why."""
        path = self.agents[name].path if name in self.agents else None
        agent = await self.files.in_time(path) if path else None
        self.is_stale |= agent is not self.agents.get(name)
        if agent is None or agent.name != name or self.runtime.stopping:
            return []
        try:
            done = await triggers.advance(self.runtime, agent)
        except Interrupted:
            return []
        except StoreError as error:
            if not isinstance(error, LockLost):
                self.unstored[name] = error
            raise
        except Exception as error:
            logger.error(
                "%s could not be advanced: %s", name, describe(error), exc_info=not isinstance(error, AllswellError)
            )
            await broken.report_crash(self.runtime, agent, error)
            raise
        self.unstored.pop(name, None)
        return done

    async def report_broken(self, name: str) -> None:
        if error := self.broken.get(name):
            last_good, group = self._last_good.get(name), self._alike.get(name, ())
            await broken.report(self.runtime, name, error, self.files.environ, last_good, group)
