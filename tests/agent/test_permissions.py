from datetime import timedelta

import pytest

from allswell.agent.permissions import RISK, allowlist, approval_of_destination, approval_of_tool, refuse_risk
from allswell.errors import UsageError
from allswell.protocols.tool import ToolOptions
from allswell.tools.function import as_tool, tool

MODEL = "model: ollama:qwen"
EACH = f"{MODEL}\nmode: each\nsources: {{notes: {{type: folder, path: notes}}}}"
TOOLS = '''
from allswell.tools.function import as_tool, tool

def refund(order: str) -> str:
    """Pay an order back."""

@tool(approval="auto")
def hasty(order: str) -> str:
    """Pay an order back at once."""

@tool(effect="read")
def look(order: str) -> str:
    """Where an order is."""
'''


@pytest.fixture(autouse=True)
def tools(home):
    (home / "tools.py").write_text(TOOLS)


def test_the_allowlist_is_the_files_addresses_and_no_others(load):
    spec = load("""
        model: {name: "ollama:a", base_url: "http://model.example:8000/v1"}
        fallback: {name: "ollama:b", base_url: "https://fallback.example/v1"}
        sources: {news: {type: feed, url: "https://source.example/feed"}}
        deliver: {me: {type: slack, channel: C1, token: xoxb-allowlist, base_url: "https://deliver.example/api"}}
        alerts: {type: slack, channel: C1, token: xoxb-allowlist, base_url: "https://alerts.example/api"}
        tools: [{http: "https://tool.example/orders", name: orders, description: The orders.}]
        ping: https://ping.example/abc
        allow_hosts: "*.more.example"
    """)
    allows = allowlist(spec).allows
    assert all(allows(f"{host}.example", 443) for host in ["fallback", "source", "deliver", "alerts", "tool", "ping"])
    assert allows("model.example", 8000) and allows("a.more.example", 443)
    assert not (allows("model.example", 443) or allows("slack.com", 443) or allows("more.example", 443))


def test_only_reads_and_editions_go_without_asking(load):
    digest, each = (load(EACH.replace("each", mode), "deliver: {out: stdout}") for mode in ("digest", "each"))
    levels = [approval_of_tool(each, ToolOptions(effect=effect)).level for effect in ("read", "idempotent", "write")]
    assert levels == ["auto", "ask", "ask"]
    assert [approval_of_destination(spec, spec.deliver["out"]).level for spec in (digest, each)] == ["auto", "ask"]


def test_a_written_approval_holds(load):
    spec = load(EACH, "deliver: {out: {type: stdout, approval: notify}}")
    assert approval_of_destination(spec, spec.deliver["out"]).level == "notify"


def test_supervised_asks_for_everything_and_earns_nothing(load):
    spec = load(MODEL, "supervised: true", "deliver: {out: {type: stdout, approval: auto}}")
    earning = approval_of_tool(spec, ToolOptions(approval={"earn": 3, "hold": "1h", "expires": "2h"}))
    assert (earning.level, earning.earn, earning.hold, earning.expires) == ("ask", None, None, timedelta(hours=2))
    assert approval_of_tool(spec, ToolOptions(effect="read")).level == "ask"
    assert approval_of_destination(spec, spec.deliver["out"]).level == "ask"


@pytest.mark.parametrize(
    "entry",
    [
        "{python: 'tools.py:refund', approval: auto}",
        "{python: 'tools.py:refund', approval: notify, effect: idempotent}",
        "{python: 'tools.py:refund', approval: {earn: 20}}",
        "{python: 'tools.py:hasty'}",
        "{mcp: [some-server], allow: [delete], approval: auto}",
    ],
)
def test_sources_with_a_tool_that_writes_unasked_need_the_risk_accepted(load, refusal, entry):
    tools = f"tools: [{entry}]"
    assert refusal(EACH, tools).startswith("agent.md:5: tools.1: can write without approval")
    assert "only in these very words" in refusal(EACH, tools, "accept_risk: yes")
    assert load(EACH, tools, f"accept_risk: {RISK.upper()}").tools
    assert load(MODEL, tools).tools


@pytest.mark.parametrize(
    "entry",
    [
        "{python: 'tools.py:refund'}",
        "{python: 'tools.py:hasty', approval: ask}",
        "{python: 'tools.py:look', approval: auto}",
        "{fetch: true, approval: auto}",
    ],
)
def test_a_tool_that_reads_or_asks_is_no_risk(load, entry):
    assert load(EACH, f"tools: [{entry}]").tools


def test_the_risk_is_refused_again_for_tools_known_only_once_open(load):
    @tool(approval="notify")
    def wipe() -> None:
        """Remove everything."""

    with pytest.raises(UsageError, match="the tool `wipe` can write without approval"):
        refuse_risk(load(EACH), [as_tool(wipe)])
