"""Tools for tests of the loop."""

from allswell import tool
from allswell.testing import Call

FORMATS = ["compatible", "openai", "anthropic"]
PLENTY = {"tokens": 10**9}


@tool(effect="read")
def record(n: int, size: int = 20) -> str:
    """One record."""
    return f"record {n} ".ljust(size, "x")


def reads(count, size=20):
    return [Call("record", {"n": n, "size": size}) for n in range(1, count + 1)]


def refund_tool(done, then=None, **options):
    """It notes each order in `done`, then calls `then` with it."""

    def refund(order: int) -> str:
        """Pay an order back."""
        done.append(order)
        if then:
            then(order)
        return f"refunded {order}"

    return tool(refund, **options)


def refund(order):
    return Call("refund", {"order": order})


def steps(agent, run, kind):
    return [event.data for event in agent.events(run.id) if event.kind == kind]
