import pytest

from allswell.testing import Call
from support.console import TOKEN, serving
from support.fakes import Board, Letterbox


@pytest.fixture
def stranger(home, clock):
    with serving(home, clock) as visitor:
        yield visitor


@pytest.fixture
def owner(stranger):
    stranger.get(f"/sign-in?token={TOKEN}")
    return stranger


class Desk:
    """An agent that drafts a reply to each question."""

    def __init__(self, make_agent, model):
        self.model, self.board, self.out = model, Board(), Letterbox(address="sender")
        keys = {"sources": {"mail": self.board}, "deliver": {"reply": self.out}, "alerts": Letterbox()}
        self.agent = make_agent(name="desk", mode="each", every="5m", **keys)

    def draft(self, reply="It left today.", title="Where is my order?", count=1, **fields):
        self.model.default = lambda seen: "Done." if seen.results else Call("send", {"to": "reply", "text": reply})
        before = {action.id for action in self.agent.approvals()}
        for _ in range(count):
            number = len(self.board.log)
            self.board.post(number, title, origin={"via": "letter", "to": f"u{number}@example.com"}, **fields)
        self.agent.run_sync()
        return next(action for action in self.agent.approvals() if action.id not in before)


@pytest.fixture
def desk(make_agent, model):
    return Desk(make_agent, model)
