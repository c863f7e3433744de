import textwrap

import pytest

from allswell.agent.load import AgentFileError, load_file


@pytest.fixture
def home(tmp_path):
    return tmp_path.resolve()


@pytest.fixture
def write(home):
    """Writes an agent file whose first setting is on line 2."""

    def write(*settings, name="agent.md", instructions="Be brief."):
        front = "\n".join(textwrap.dedent(part).strip("\n") for part in settings)
        (home / name).write_text(f"---\n{front}\n---\n{instructions}\n")
        return home / name

    return write


@pytest.fixture
def load(write):
    def load(*settings, environ=None, model=None, **options):
        return load_file(write(*settings, **options), environ=environ or {}, model=model)

    return load


@pytest.fixture
def refusal(load, home):
    """The message, without the home's path."""

    def refusal(*settings, **options):
        with pytest.raises(AgentFileError) as caught:
            load(*settings, **options)
        assert caught.value.path.parent == home
        return str(caught.value).replace(f"{home}/", "")

    return refusal
