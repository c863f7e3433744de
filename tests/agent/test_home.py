from datetime import timedelta
from pathlib import Path

import pytest
from sqlalchemy import make_url

from allswell.agent.home import Home
from allswell.agent.load import AgentFileError
from allswell.errors import UsageError
from allswell.redaction import redact_credentials

MODEL = "model: ollama:qwen"
SOURCES = "sources: {notes: {type: folder, path: notes}}"


def test_agents_are_the_markdown_files_at_the_top(home):
    for name in ["a.md", "B.MD", "ReadMe.md", ".hidden.md", ".#a.md", "~$a.md", "a.md~", "#a.md#", "notes.txt"]:
        (home / name).touch()
    (home / "folder.md").mkdir()
    (home / "folder.md" / "inner.md").touch()
    assert [path.name for path in Home(home).files()] == ["B.MD", "a.md"]


def test_one_malformed_agent_is_named_and_stops_no_other(home, write):
    write(MODEL, name="a.md")
    write("model: [", name="b.md")
    write(MODEL, name="c.md")
    first, broken, last = Home(home, {}).load_all()
    assert (first.name, broken.path, last.name) == ("a", home / "b.md", "c")
    with pytest.raises(AgentFileError, match=r"b\.md:\d"):
        Home(home, {}).load("b")


def test_two_files_with_one_name_are_both_errors(home, write):
    write(MODEL, name="a.md")
    write(MODEL, "name: a", name="copy.md")
    agents = Home(home, {})
    first, second = agents.load_all()
    assert "copy.md is also named `a`" in str(first)
    assert "a.md is also named `a`" in str(second)
    with pytest.raises(AgentFileError, match="also named"):
        agents.load("a")
    (home / "copy.md").unlink()
    assert agents.load("a").name == "a"


def test_an_agent_is_found_by_its_name_and_not_by_its_file(home, write):
    write(MODEL, "name: morning", name="first.md")
    agents = Home(home, {})
    assert agents.load("morning").path == home / "first.md"
    with pytest.raises(UsageError, match="did you mean `morning`"):
        agents.load("mornin")
    with pytest.raises(UsageError, match="no agent is named `first`"):
        agents.load("first")
    write("model: [", "name: morning", name="first.md")
    for _ in range(2):
        with pytest.raises(AgentFileError, match=r"first\.md"):
            agents.load("morning")


def test_the_home_is_the_option_then_the_variable_then_here(home, monkeypatch):
    (home / "inner").mkdir()
    monkeypatch.chdir(home)
    monkeypatch.delenv("ALLSWELL_HOME", raising=False)
    assert Home.find(None).path == home
    monkeypatch.setenv("ALLSWELL_HOME", "inner")
    assert Home.find(None).path == home / "inner"
    assert Home.find(home).path == home
    with pytest.raises(UsageError, match="--home"):
        Home.find(Path("gone"))


def test_a_relative_database_lies_in_the_home(home):
    odd = home / "a b?%41"
    assert make_url(Home(odd, {}).database_url()).database == f"{odd}/.allswell/state.db"
    assert make_url(Home(odd, {"ALLSWELL_DB": "sqlite:///own.db"}).database_url()).database == f"{odd}/own.db"
    assert Home(odd, {"ALLSWELL_DB": "sqlite:////data/own.db"}).database_url() == "sqlite:////data/own.db"


def test_the_databases_password_becomes_a_credential(home):
    url = "postgresql://me:lime%40badger@db/state"
    (home / ".env").write_text(f"ALLSWELL_DB={url}")
    assert Home(home, {}).database_url() == url
    assert redact_credentials(f"{url} lime@badger") == "postgresql://me:[secret]@db/state [secret]"


def test_a_virtual_environment_named_dotenv_is_passed_over(home):
    (home / ".env").mkdir()
    assert Home(home, {}).variable("ANY") is None


def test_defaults_merge_one_level_deep_under_the_agents_own_keys(home, load):
    (home / "allswell.yaml").write_text("""
defaults:
  model: {name: "ollama:big", context: 32000}
  schedule: 0 7 * * *
  timezone: Europe/Prague
  ping: https://ping.example/shared
  limits: {turns: 5, time: 1m}
  deliver: {copy: stdout, unwanted: stdout}
budget: {day: {tokens: $CAP}}
""")
    own = "limits: {turns: 7}\ndeliver: {own: stdout, unwanted: null}\nping:\nevery: 5m"
    spec = load(MODEL, SOURCES, own, environ={"CAP": "900"})
    assert (spec.limits.turns, spec.limits.time) == (7, timedelta(minutes=1))
    assert (spec.model.name, spec.model.context) == ("ollama:qwen", 32000)
    assert (list(spec.deliver), spec.ping, spec.schedule) == (["own", "copy"], None, None)
    assert spec.home_budget == Home(home, {"CAP": "900"}).budget()
    assert (spec.home_budget.day.tokens, spec.home_budget.hour.tokens) == (900, None)


def test_a_default_key_never_reaches_another_provider(home, load):
    (home / "allswell.yaml").write_text("defaults: {model: {name: 'openai:a', api_key: sk-only-for-openai}}")
    assert load("model: {name: 'ollama:b'}").model.api_key is None


@pytest.mark.parametrize(
    ("shared", "expected"),
    [
        ("defaults:\n  limits:\n    time: soon", "allswell.yaml:3: limits.time: write a number with a unit"),
        ("defaults:\n  langauge: cs", "allswell.yaml:2: langauge: unknown key; did you mean `language`?"),
        ("defaults:\n  name: all", "allswell.yaml:2: defaults.name: cannot be shared"),
        ("\nlanguage: cs", "allswell.yaml:2: language: is an agent's key; move it under `defaults`"),
        ("budget:\n  daily: {usd: 1}", "allswell.yaml:2: budget.daily: unknown key; did you mean `day`?"),
        ("budget: {day: {usd: 1}}", "agent.md:2: model: has no known price, so the dollar budget in allswell.yaml"),
    ],
)
def test_a_problem_is_placed_in_the_file_that_holds_it(home, refusal, shared, expected):
    (home / "allswell.yaml").write_text(shared)
    model = "model: {name: 'compatible:homemade', base_url: 'http://localhost:8000/v1'}"
    assert refusal(model, "limits: {turns: 2}").startswith(expected)


def test_a_budget_under_the_other_extension_is_not_silently_passed_over(home):
    (home / "allswell.yml").write_text("budget: {day: {usd: 1}}")
    with pytest.raises(AgentFileError, match=r"rename it to allswell\.yaml"):
        Home(home, {}).budget()
