"""The tutorial, followed from top to bottom. Its feed, GitHub and the model are test servers."""

import re
from pathlib import Path

import pytest

from allswell.testing import GitHubServer, HttpReply, HttpServer
from support.commands import run_command

from . import shell
from .pages import blocks

FEED = """<rss version="2.0"><channel><item>
<title>Larger runners are available</title><link>https://example.com/runners</link>
</item></channel></rss>"""


def matches(shown, printed):
    """`...` stands for any text within a line, and on a line of its own for any lines."""
    lines = [
        r"(?:.*\n)*" if line == "..." else ".*".join(map(re.escape, line.split("..."))) + "\n"
        for line in shown.splitlines()
    ]
    return re.match("".join(lines), printed)


@pytest.mark.slow
def test_each_command_prints_what_is_shown(newcomer, model, clock, monkeypatch):
    install, *steps = blocks(page="docs/tutorial.md")
    assert "pip install" in install.text
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    file = Path("morning.md")

    def allswell(arguments):
        arguments = [feed.url if word.startswith("https://") else word for word in arguments]
        ended = run_command(*arguments, clock=clock)
        assert ended.code == 0, ended.out + ended.err
        if arguments[0] == "init":
            file.write_text(file.read_text().replace("type: github\n", f"type: github\n    base_url: {github.url}\n"))
        return ended.out + ended.err

    def type_in(command):
        printed = ""
        for words in shell.commands(command.replace("~", str(newcomer))):
            match words:
                case ["mkdir", folder]:
                    Path(folder).mkdir()
                case ["cd", folder]:
                    monkeypatch.chdir(folder)
                case _:
                    printed += allswell(shell.allswell_arguments(words))
        return printed

    with HttpServer(lambda request: HttpReply(FEED)) as feed, GitHubServer(clock) as github:
        github.issue("pallets/flask", "The reloader hangs")
        for step in steps:
            if step.language == "dotenv":
                with Path(".env").open("a") as dotenv:
                    dotenv.write(step.text.replace("sk-ant-...", model.api_key))
            elif step.language == "yaml":
                file.write_text(re.sub(r"^model: none.*\n", step.text, file.read_text(), flags=re.MULTILINE))
                github.issue("pallets/flask", "Sessions are lost after an upgrade")
            elif step.language == "crontab":
                # The dry run has left its item for this one.
                assert "Sessions are lost" in type_in(shell.without_times(step.text).replace("/home/dana/a", "~/a"))
            else:
                assert step.language == "console", f"{step}: teach this test what the reader does with it"
                for command, shown in shell.session(step.text):
                    printed = type_in(command)
                    assert matches(shown, printed), f"{step}: `{command}` printed\n{printed}"
    assert len(model.seen) == 2
