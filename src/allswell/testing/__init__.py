"""The outside world, for tests: servers on loopback that can be told to fail, a clock, and a contract kit."""

from allswell.testing.clock import FakeClock
from allswell.testing.contract import check_destination, check_source
from allswell.testing.github import GitHubServer
from allswell.testing.model import Call, ModelServer, Say, Seen
from allswell.testing.server import HttpReply, HttpRequest, HttpServer
from allswell.testing.slack import SlackServer

__all__ = [
    "Call",
    "FakeClock",
    "GitHubServer",
    "HttpReply",
    "HttpRequest",
    "HttpServer",
    "ModelServer",
    "Say",
    "Seen",
    "SlackServer",
    "check_destination",
    "check_source",
]
