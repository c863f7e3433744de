"""Recording before sending, after sending, and through the outbox, each under a real kill -9.

One message is due. Its process is killed just before the message leaves, or just after, and is started again.
The table shows how many copies the receiver ends up with. Needs no key.
"""

import multiprocessing
import os
import signal
import tempfile
from collections.abc import Callable
from pathlib import Path

from allswell import Agent, Destination, Found

Send = Callable[[str], None]


def record_then_send(home: Path, send: Send) -> None:
    if not (home / "done").exists():
        (home / "done").touch()
        send("The build is broken")


def send_then_record(home: Path, send: Send) -> None:
    if not (home / "done").exists():
        send("The build is broken")
        (home / "done").touch()


def outbox(home: Path, send: Send) -> None:
    class Receiver(Destination):
        """Like Slack, it keeps each message's key, and can be searched for it."""

        when_unclear = "look_up"

        def recipient(self, origin):
            return "the receiver"

        def render(self, message):
            return [{"text": line.text} for section in message.sections for line in section.lines]

        async def send(self, context, parcel):
            send(f"{parcel.payload['text']} {parcel.key} {parcel.hash}")
            return {}

        async def find(self, context, parcel):
            return next((Found(line.split()[-1], {}) for line in received(home) if parcel.key in line), None)

    sources = {"builds": {"type": "python", "function": lambda: ["The build is broken"]}}
    state = {"home": home, "database": f"sqlite:///{home}/state.db"}
    agent = Agent(name="builds", model="none", sources=sources, deliver={"me": Receiver()}, **state)
    agent.run_sync()
    agent.close()


def received(home: Path) -> list[str]:
    return (home / "received").read_text().splitlines()


def live(way: Callable[[Path, Send], None], home: Path, killed: str | None) -> None:
    def send(text: str) -> None:
        if killed != "before":
            with (home / "received").open("a") as receiver:
                print(text, file=receiver)
        if killed:
            os.kill(os.getpid(), signal.SIGKILL)

    way(home, send)


def copies(way: Callable[[Path, Send], None], killed: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        (home / "received").touch()
        for fate, code in ((killed, -signal.SIGKILL), (None, 0)):
            process = multiprocessing.get_context("fork").Process(target=live, args=(way, home, fate))
            process.start()
            process.join()
            assert process.exitcode == code
        count = len(received(home))
    return f"{count} " + {0: "(lost)", 1: ""}.get(count, "(repeated)")


if __name__ == "__main__":
    print(f"{'copies received':20}{'killed before it left':24}killed after it left")
    for name, way in (
        ("record, then send", record_then_send),
        ("send, then record", send_then_record),
        ("outbox", outbox),
    ):
        print(f"{name:20}{copies(way, 'before'):24}{copies(way, 'after')}".rstrip())
