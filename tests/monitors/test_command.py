import asyncio
import json
import os

import pytest
from pydantic import ValidationError

from allswell import redaction
from allswell.errors import Unreadable
from allswell.testing.contract import check_source

pytestmark = pytest.mark.anyio


def sh(script):
    return ["sh", "-c", script]


async def test_a_check_tells_of_each_failure_and_recovery_once(watch, tmp_path):
    watched, told = watch("command", run=sh("test ! -e down || { echo pid $$; echo no backup >&2; exit 3; }")), []
    for down in (False, True, True, False, False, True):
        (tmp_path / "down").touch() if down else (tmp_path / "down").unlink(missing_ok=True)
        told.append(await watched.read())
    assert [[item.tags[0] for item in items] for items in told] == [[], ["failing"], [], ["recovered"], [], ["failing"]]
    assert told[1][0].title.startswith("The check: exited with 3, saying: pid ")
    assert told[1][0].text.endswith("\nno backup")


async def test_it_gets_no_shell_and_only_its_own_variables(watch, monkeypatch):
    monkeypatch.setenv("OTHER", "not for it")
    assert [item.text for item in await watch("command", run=["env"], env={"N": 5}, output="lines").read()] == ["N=5"]
    [item] = await watch("command", run=["echo", "$OTHER; *", True], output="lines").read()
    assert item.text == "$OTHER; * true"


async def test_a_secret_is_removed_before_the_output_is_cut(watch):
    secret = "command-test-4f9a1c77e2"
    redaction.add_variable("DB_LOGIN", secret)
    script = 'for i in $(seq 200); do printf %s "$LOGIN"; done; echo " $STAGE"; exit 1'
    watched = watch("command", run=sh(script), env={"LOGIN": secret, "STAGE": "canary-stage"})
    [item] = await watched.read()
    assert "[… cut" in item.text
    assert item.text.endswith("canary-stage")
    assert not any(piece in f"{item} {watched.cursor}" for piece in (secret[:8], secret[-6:]))


@pytest.mark.parametrize("ending", ["wait", "exit 0", "cancel"])
async def test_its_children_end_with_it(watch, tmp_path, ending):
    os.mkfifo(tmp_path / "alive")
    alive = os.open(tmp_path / "alive", os.O_RDONLY | os.O_NONBLOCK)
    script = f"exec 3>alive; sleep 60 & touch began; {'wait' if ending == 'cancel' else ending}"
    read = asyncio.ensure_future(watch("command", run=sh(script), timeout="1s" if ending == "wait" else "30s").read())
    while ending == "cancel" and not (tmp_path / "began").exists():
        await asyncio.sleep(0.01)
    if ending == "cancel":
        read.cancel()
    [result] = await asyncio.gather(read, return_exceptions=True)
    assert type(result) is {"wait": Unreadable, "exit 0": list, "cancel": asyncio.CancelledError}[ending]
    os.set_blocking(alive, True)
    assert await asyncio.wait_for(asyncio.to_thread(os.read, alive, 1), 10) == b""  # No writer is left.
    os.close(alive)


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"run": ["no-such-program"]}, "not on the PATH"),
        ({"run": ["./missing.sh"]}, "could not be started"),
        ({"run": ["yes"]}, "over 10 MB"),
        ({"run": sh("echo one; echo denied >&2; exit 2"), "output": "lines"}, "exited with 2, saying: denied"),
        ({"run": sh("kill -9 $$"), "output": "lines"}, "signal 9"),
        ({"run": [True], "output": "json"}, "not JSON: it is empty"),
        ({"run": "echo {}", "output": "json", "records": "items"}, "nothing at items"),
        ({"run": "echo words", "output": "json_lines"}, "not JSON: words"),
        ({"run": "echo words", "output": "lines", "pattern": r"(?P<n>\d)"}, "no line matches"),
    ],
)
async def test_what_cannot_be_read_is_never_a_quiet_day(watch, keys, said):
    with pytest.raises(Unreadable, match=said):
        await watch("command", **keys).read()


@pytest.mark.parametrize(
    ("keys", "content"),
    [
        ({"output": "lines"}, b"\xef\xbb\xbfone\r\n\r\n\x1b[31mtw\xffo\x1b[0m\r\n"),
        ({"output": "lines", "pattern": r"(?P<id>\d) (?P<text>.*)"}, b"N NAME\r\n1 one\r\n2 tw\xffo"),
        ({"output": "json", "records": "a"}, b'\xef\xbb\xbf{"a": [{"id": 1, "text": "one"}, {"text": "tw\xffo"}]}'),
        ({"output": "JSON_lines"}, b'{"id": 1, "text": "one", "n": NaN}\r\n\r\n"tw\xffo"\r\n'),
    ],
)
async def test_output_becomes_records(watch, tmp_path, keys, content):
    (tmp_path / "out").write_bytes(content)
    watched = watch("command", run="cat out", **keys)
    assert [item.text for item in await watched.read()] == ["one", "tw\ufffdo"]
    assert await watched.read() == []


async def test_a_pattern_sees_no_half_of_a_key_at_the_end_of_a_long_line(watch, tmp_path):
    redaction.add_credential(key := "sk-Zq7Xw2Lk9Vb4Nm1Rt6Yp3Hs8Df5Gj0CaQe")
    (tmp_path / "out").write_text("p" * 1970 + f" is {key}")
    [item] = await watch("command", run="cat out", output="lines", pattern="p+ (?P<title>.*)").read()
    assert item.title.strip() == "is"


async def test_another_exit_code_can_be_fine(watch):
    assert await watch("command", run=[False], exit_codes=[0, 1]).read() == []


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"run": []}, "name a program"),
        ({"run": ["df -h /"]}, "put a comma"),
        ({"run": "df | grep data"}, "no shell is used"),
        ({"run": "df", "when": "used > 1"}, "add `output: lines`"),
        ({"run": "df", "records": "a"}, "output: json"),
        ({"run": "df", "output": "lines", "pattern": r"\d+"}, "name the parts"),
        ({"run": "df", "output": "lines", "pattern": "(?<n>.)"}, "not a regular expression"),
    ],
)
def test_a_mistake_is_named(watch, keys, said):
    with pytest.raises(ValidationError, match=said):
        watch("command", **keys)


async def test_it_keeps_the_contract(watch, tmp_path):
    file, away, records = tmp_path / "notes.json", tmp_path / "away", []

    def add(text):
        records.append({"id": len(records), "title": text})
        file.write_text(json.dumps(records))

    source = watch("command", run="cat notes.json", output="json").source
    await check_source(
        source, add=add, disrupt=lambda: file.rename(away), mend=lambda: away.rename(file), home=tmp_path
    )


@pytest.mark.parametrize("keys", [{}, {"pattern": r"(?P<text>\S+)"}])
@pytest.mark.parametrize("ending", ["", "\n"])
async def test_a_secret_of_several_lines_stays_whole_so_that_it_is_removed(watch, keys, ending):
    key = f"-----BEGIN KEY-----\nMIIEvQIBADANBgkqhkiG9w0B\n\nBKcwggSjAgEAAoIBAQC7VJTU\n-----END KEY-----{ending}"
    script = sh('printf "key=%s\\ndone\\n" "$DEPLOY_KEY"')
    watched = watch("command", run=script, env={"DEPLOY_KEY": key}, output="lines", **keys)
    assert [redaction.redact_credentials(item.text) for item in await watched.read()] == ["key=[secret]", "done"]
    assert await watched.read() == []
