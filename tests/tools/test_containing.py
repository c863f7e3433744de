import asyncio
import io
import logging
import os
import subprocess
import sys
import threading
import weakref

import pytest

from allswell import containing, redaction
from allswell.errors import NotSent, UsageError
from allswell.loop.results import result_of
from allswell.protocols.tool import ToolContext
from allswell.runners.logs import json_logs
from allswell.runners.roster import Roster
from allswell.tools.function import tool
from allswell.tools.python import load_object
from allswell.tools.results import BadResult

pytestmark = pytest.mark.anyio


@pytest.fixture(autouse=True)
def contained():
    with containing.containing(exits=True):
        yield


@pytest.fixture
def release():
    event = threading.Event()
    yield event
    event.set()


def invoke(function, what):
    return containing.invoke(function, containing.Key(__name__, what))


def throw(error):
    raise error


async def given_up(function, key, seconds=0.05):
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(invoke(function, key), seconds)


@pytest.mark.parametrize("where", ["sync", "async", "child task", "thread of a task"])
@pytest.mark.parametrize(
    "misdeed",
    [
        lambda: sys.exit(3),
        lambda: os._exit(0),
        lambda: throw(KeyboardInterrupt()),
        lambda: throw(BaseException("odd")),
        lambda: throw(asyncio.CancelledError()),
    ],
)
async def test_whatever_would_end_the_process_fails_the_call_alone(misdeed, where):
    async def itself():
        misdeed()

    async def in_a_child():
        await asyncio.gather(itself())

    async def in_a_thread():
        await asyncio.to_thread(misdeed)

    function = {"sync": misdeed, "async": itself, "child task": in_a_child, "thread of a task": in_a_thread}[where]
    with pytest.raises(RuntimeError, match="raised"):
        await invoke(function, function)
    assert await invoke(lambda: asyncio.sleep(0, "alive"), "next") == "alive"


async def test_what_took_the_memory_is_freed_while_the_error_is_still_held():
    held = []

    def greedy():
        rows = set()
        held.append(weakref.ref(rows))
        raise MemoryError

    with pytest.raises(RuntimeError, match="ran out of memory") as caught:
        await invoke(greedy, greedy)
    assert caught.value and held[0]() is None


@pytest.mark.parametrize("is_async", [False, True])
async def test_a_function_that_keeps_hanging_rests_and_is_then_tried_again(release, monkeypatch, is_async):
    begun = threading.Semaphore(0)

    def wait():
        begun.release()
        release.wait()

    hang, key = (lambda: asyncio.to_thread(wait)) if is_async else wait, object()
    for _ in range(3):
        call = asyncio.create_task(invoke(hang, key))
        assert await asyncio.to_thread(begun.acquire, timeout=60)  # Given up before it has begun, it would not hang.
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(call, 0.05)
    with pytest.raises(NotSent, match="never returned"):
        await asyncio.wait_for(invoke(hang, key), 60)
    monkeypatch.setattr(containing, "FIRST_REST", 0)
    assert await invoke(lambda: "mended", key) == "mended"


async def test_async_functions_share_a_loop_unless_one_blocks_it(release, monkeypatch):
    async def which():
        return asyncio.get_running_loop()

    async def block():
        release.wait()

    shared = await invoke(which, which)
    assert shared is await invoke(which, which) is not asyncio.get_running_loop()
    await given_up(block, block, 0.2)
    monkeypatch.setattr(containing, "BLOCKED_AFTER", 0.01)
    assert await invoke(which, which) is not shared
    release.set()
    await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(asyncio.sleep(0), shared))
    monkeypatch.undo()
    assert await invoke(which, which) is shared


async def test_calls_that_come_together_with_one_that_blocks_still_run(release, monkeypatch):
    monkeypatch.setattr(containing, "BLOCKED_AFTER", 0.2)

    async def block():
        release.wait()

    async def answer():
        return "done"

    blocked = asyncio.create_task(invoke(block, block))
    assert await asyncio.gather(*(invoke(answer, answer) for _ in range(3))) == ["done"] * 3
    release.set()
    await blocked


async def test_files_share_a_loop_only_if_they_may_share_state(tmp_path):
    which = "import asyncio\nasync def which():\n    {}\n    return asyncio.get_running_loop()"
    files = {"a": "import shared", "b": "from shared import which", "shared": "", "apart": "import json"}
    for name, line in files.items():
        (tmp_path / f"{name}.py").write_text(which.format(line))
    loops = []
    for name in ("a", "b", "apart"):
        function = load_object(tmp_path, f"{name}.py:which")
        loops.append(await containing.invoke(function, containing.key_of(function)))
    assert loops[0] is loops[1] is not loops[2]


async def test_tasks_left_behind_go_on_but_cannot_pile_up(monkeypatch):
    monkeypatch.setattr(containing, "MOST_TASKS_LEFT", 2)
    left = []

    async def untidy():
        left.append(asyncio.create_task(asyncio.Event().wait()))

    for _ in range(3):
        await invoke(untidy, untidy)
    with pytest.raises(NotSent, match="tasks running"):
        await invoke(untidy, untidy)
    assert not any(task.done() for task in left)
    for task in left:
        task.get_loop().call_soon_threadsafe(task.cancel)


async def test_an_import_that_hangs_holds_up_no_other_file_and_can_be_mended(tmp_path):
    (tmp_path / "gate.py").write_text("import threading\nbegun, end = threading.Event(), threading.Event()")
    (tmp_path / "slow.py").write_text("import gate\ngate.begun.set()\ngate.end.wait()\nvalue = 1")
    (tmp_path / "other.py").write_text("value = 2")
    begun, end = load_object(tmp_path, "gate.py:begun"), load_object(tmp_path, "gate.py:end")
    hanging = asyncio.create_task(invoke(lambda: load_object(tmp_path, "slow.py:value"), "slow"))
    await asyncio.to_thread(begun.wait)
    assert load_object(tmp_path, "other.py:value") == 2
    (tmp_path / "slow.py").write_text("value = 3")
    assert load_object(tmp_path, "slow.py:value") == 3
    end.set()
    assert await hanging == 1


@pytest.mark.parametrize("source", ["raise KeyboardInterrupt", "import os\nos._exit(0)", "raise MemoryError"])
async def test_an_import_that_would_end_the_process_is_a_mistake_in_that_file(tmp_path, source):
    (tmp_path / "bad.py").write_text(source)
    with pytest.raises(UsageError, match=r"bad\.py"):
        await invoke(lambda: load_object(tmp_path, "bad.py:f"), "bad")


@pytest.mark.slow
@pytest.mark.parametrize("runner", [["serve", "--port", "0"], ["tick"]], ids=["serve", "tick"])
def test_a_runner_tells_the_owner_and_exits_when_it_is_blocked(home, runner):
    (home / "a.md").write_text("---\nmodel: none\nsources: {n: {type: folder, path: n}}\ndeliver: {o: stdout}\n---\n")
    program = """
import threading
from allswell.cli import main
from allswell.runners import roster, watchdog
watchdog.STUCK_AFTER_SECONDS, watchdog._LOOK_EVERY = 0.2, 0.1
roster.Roster.due = lambda self: threading.Event().wait()
main()
"""
    command = [sys.executable, "-c", program, *runner]
    first, second = (subprocess.run(command, capture_output=True, text=True, timeout=60) for _ in range(2))
    assert (first.returncode, second.returncode) == (1, 1)
    assert "is exiting (no tick for" in first.stdout + first.stderr
    assert "is exiting" not in second.stdout + second.stderr


@pytest.mark.parametrize("where", ["generator", "serializer"])
async def test_a_result_that_hangs_as_it_is_written_holds_up_nothing_else(release, where):
    def rows() -> object:
        return {"rows": (release.wait(20) for _ in range(1))} if where == "generator" else []

    options = {"serialize": lambda _: str(release.wait(20))} if where == "serializer" else {}
    hangs, context = tool(rows, timeout=0.2, **options), ToolContext(agent=where, run_id="r1")
    with pytest.raises(BadResult, match=r"not written as text within 0\.2s"):
        await result_of(hangs, {}, context)


def beside_a_sound_agent(home, code):
    """`a` reads through this code. Gives a function that ticks."""
    (home / "code.py").write_text(f"import os, sys\ndef read():\n    {code}\n")
    (home / "notes").mkdir()
    (home / "notes/one.txt").write_text("First news")
    for name, source in (("a", "type: python, function: 'code.py:read'"), ("b", "type: folder, path: notes")):
        keys = f"model: none\nevery: 1s\nsources: {{s: {{{source}}}}}\ndeliver: {{o: stdout}}"
        (home / f"{name}.md").write_text(f"---\n{keys}\n---\n")
    command = [sys.executable, "-m", "allswell", "tick"]
    return lambda: subprocess.run(command, capture_output=True, text=True, timeout=60)


@pytest.mark.slow
def test_a_source_that_kills_its_process_is_blamed_alone_and_rests(home):
    tick = beside_a_sound_agent(home, "os.kill(os.getpid(), 9)")
    ticks = [tick() for _ in range(5)]
    assert [each.returncode for each in ticks[:3]] == [-9] * 3 and min(each.returncode for each in ticks[3:]) >= 0
    said = "".join(each.stdout + each.stderr for each in ticks)
    assert "a needs attention" in said and "b needs attention" not in said and "First news" in said


@pytest.mark.slow
def test_a_thread_that_the_owners_code_left_hanging_does_not_keep_a_tick_alive(home):
    pool = "__import__('concurrent.futures').futures.ThreadPoolExecutor()"
    done = beside_a_sound_agent(home, f"{pool}.submit(__import__('time').sleep, 600).result(0.1)")()
    assert done.returncode == 1 and "First news" in done.stdout and "TimeoutError" in done.stdout


async def test_an_exit_in_a_validator_or_in_a_connector_is_an_error_of_that_call():
    async def in_a_child_task():
        sys.exit(0)

    with pytest.raises(RuntimeError, match="raised SystemExit"):
        await asyncio.gather(in_a_child_task())


def test_a_command_that_the_owners_code_ends_does_not_exit_as_if_all_were_well(cli, home, monkeypatch):
    (home / "a.md").write_text("---\nmodel: none\nsources: {n: {type: folder, path: n}}\ndeliver: {o: stdout}\n---\n")
    monkeypatch.setattr(Roster, "due", lambda self: throw(SystemExit(0)))
    done = cli("tick")
    assert done.code == 1 and "your Python raised SystemExit(0)" in done.err


@pytest.mark.slow
def test_a_runner_that_can_open_no_more_files_tells_the_owner_and_exits(home):
    (home / "a.md").write_text("---\nmodel: none\nsources: {n: {type: folder, path: n}}\ndeliver: {o: stdout}\n---\n")
    program = """
import contextlib, resource, sys
from allswell.cli import main
from allswell.runners import roster, watchdog
watchdog._LOOK_EVERY, kept = 0.3, []
def leak(self):
    resource.setrlimit(resource.RLIMIT_NOFILE, (200, 200))
    with contextlib.suppress(OSError):
        while "uvicorn.lifespan.off" in sys.modules or "uvicorn.lifespan.on" in sys.modules:
            kept.append(open("/dev/null"))
    return []
roster.Roster.due = leak
main()
"""
    done = subprocess.run(
        [sys.executable, "-c", program, "serve", "--port", "0"], capture_output=True, text=True, timeout=60
    )
    assert done.returncode == 1 and "is exiting (it may open no more files" in done.stdout + done.stderr


def test_a_log_whose_stream_has_been_closed_fails_no_run(monkeypatch):
    monkeypatch.setattr(sys, "stderr", stream := io.StringIO())
    with json_logs():
        logging.getLogger("allswell").info("heard")
        assert "heard" in stream.getvalue()
        stream.close()
        logging.getLogger("allswell").info("lost")


@pytest.mark.slow
@pytest.mark.parametrize(
    "code",
    [
        "with mp.Pool(2) as pool: pool.apply_async(signal.pause); pool.apply(abs, [1])",
        "child = mp.Process(target=signal.pause); child.start(); child.terminate(); child.join()",
    ],
)
def test_ending_a_forked_child_does_not_stop_the_runner(home, code):
    imports = "import multiprocessing, signal; mp = multiprocessing.get_context('fork')"
    done = beside_a_sound_agent(home, f"{imports}\n    {code}\n    return [{{'id': 1, 'title': 'Forked news'}}]")()
    assert (done.returncode, done.stderr) == (0, "") and "Forked news" in done.stdout


def test_the_error_that_ends_a_thread_is_logged_without_its_secret(caplog):
    redaction.add_credential("sk-thread-7Hq2Lm9Xw4")
    thread = threading.Thread(target=throw, args=[ValueError("bad key sk-thread-7Hq2Lm9Xw4")])
    thread.start()
    thread.join()
    assert caplog.messages == ["a thread of your Python ended with ValueError: bad key [secret]"]
