"""What was written against a release keeps working in every later one."""

import inspect

import pytest
import reference
import snapshot
from checkout import REFERENCE, SNAPSHOT
from surface import commands, facts, keys, outputs, python

import allswell
from allswell.connectors.file import FileDestination


def recorded(prefix=""):
    return {subject: about for subject, about in facts.read(SNAPSHOT).items() if subject.startswith(prefix)}


def test_the_public_surface_is_the_recorded_one(tmp_path, database_url):
    postgres = database_url if database_url.startswith("postgresql") else None
    now = snapshot.observe(tmp_path, postgres)
    then = {key: about for key, about in recorded().items() if postgres or not key.startswith(outputs.NEEDS_POSTGRES)}

    if problems := list(facts.broken(then, now)):
        pytest.fail("\n  ".join(["This breaks what users have written. Keep the old form working:", *problems]), False)
    if new := list(facts.unrecorded(then, now)):
        ask = "This would be public for good. If that is meant, record it with `python scripts/snapshot.py`:"
        pytest.fail("\n  ".join([ask, *new]), False)


def test_the_reference_is_up_to_date():
    committed = {file.name: file.read_text("utf-8") for file in REFERENCE.glob("*.md")}
    assert committed == reference.pages(), "run `make reference`"


def test_the_guard_sees_changes_to_the_code(monkeypatch):
    def close(self, force): ...

    signature = inspect.signature(allswell.Source.read)
    page = inspect.Parameter("page", inspect.Parameter.KEYWORD_ONLY, default=None)
    wider = signature.replace(parameters=[*signature.parameters.values(), page])
    monkeypatch.setattr(allswell.Source.read, "__signature__", wider, raising=False)
    monkeypatch.setattr(allswell.Agent, "close", close)
    monkeypatch.setitem(FileDestination.model_fields, "owner", FileDestination.model_fields["path"])
    monkeypatch.delitem(FileDestination.model_fields, "path")
    run = commands.program().commands["run"]
    monkeypatch.setattr(run, "params", [param for param in run.params if "--dry-run" not in param.opts])

    then = recorded(("python", "key", "command"))
    assert sorted(facts.broken(then, python.facts() | keys.facts() | commands.facts())) == [
        "command allswell run --dry-run: is gone",
        "key destinations[file].path: is gone",
        "key destinations[file]: now requires owner",
        "python allswell.Agent.close: now requires force",
        "python allswell.Source.read: no longer is called with just (self, context, target, cursor, since)",
    ]


@pytest.mark.parametrize(
    ("before", "after", "breaks"),
    [
        (["takes ask", "takes auto"], ["takes ask"], True),
        (["takes ask"], ["takes ask", "takes auto"], False),
        (["is a number"], ["is text"], True),
        ([], ["requires path"], True),
        (["requires path"], [], False),
        (["requires at least 1"], ["requires at least 2"], True),
        (["requires at least 1"], ["requires at least 0"], False),
        (["requires at most 64"], ["requires at most 32"], True),
        (["requires at most 64"], ["requires at most 128"], False),
        (["takes ask"], None, True),
    ],
)
def test_recording_takes_additions_and_refuses_breaks(tmp_path, before, after, breaks):
    file, now = tmp_path / "surface.json", {} if after is None else {"thing": after}
    facts.write(file, {"thing": before})
    if breaks:
        with pytest.raises(SystemExit, match="thing: "):
            snapshot.record(file, now)
    else:
        assert snapshot.record(file, now)
    assert facts.read(file) == {"thing": before if breaks else after}
