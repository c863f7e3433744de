import os

import pytest


@pytest.fixture(autouse=True)
def _no_keys_from_the_shell(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("ANTHROPIC_", "OPENAI_", "OLLAMA_", "GITHUB_TOKEN", "SLACK_")):
            monkeypatch.delenv(name)


@pytest.fixture
def fill_in(home):
    """Completes the blank lines of `.env`, as its owner would."""

    def fill(**values):
        text = (home / ".env").read_text()
        for name, value in values.items():
            assert f"\n{name}=\n" in text
            text = text.replace(f"\n{name}=\n", f"\n{name}='{value}'\n")
        (home / ".env").write_text(text)

    return fill
