import os
import subprocess
from datetime import timedelta

import pytest
from pydantic import ValidationError

from allswell.connectors.git import GitSource
from allswell.errors import Unreadable
from allswell.protocols.source import Unparsable
from support.reader import Reader

pytestmark = pytest.mark.anyio


class Repository:
    def __init__(self, path, clock):
        self.path, self.clock = path, clock
        path.mkdir()
        self.git("init", "--initial-branch=main")

    def git(self, *arguments, days_ago=0, given=None):
        date = (self.clock.now() - timedelta(days=days_ago)).isoformat()
        person = {"NAME": "Lee", "EMAIL": "lee@example.com", "DATE": date}
        env = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in person.items()}
        env |= {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        done = subprocess.run(["git", *arguments], cwd=self.path, env=env, input=given, capture_output=True, check=True)
        return done.stdout.decode().strip()

    def commit(self, *messages, days_ago=0):
        for message in messages:
            self.git("commit", "--allow-empty", "-m", message, days_ago=days_ago)

    def forge(self, author, headers="", message=b"Odd"):
        """A commit that git itself would not write."""
        tree = self.git("write-tree")
        committer = f"committer Lee <lee@example.com> {int(self.clock.now().timestamp())} +0000"
        head = f"tree {tree}\nparent {self.git('rev-parse', 'HEAD')}\nauthor {author}\n{committer}\n{headers}\n"
        made = self.git("hash-object", "-t", "commit", "-w", "--literally", "--stdin", given=head.encode() + message)
        self.git("update-ref", "HEAD", made)

    def forget_dropped_commits(self):
        self.git("reflog", "expire", "--expire=all", "--all")
        self.git("prune", "--expire=now")


@pytest.fixture
def repo(tmp_path, clock):
    return Repository(tmp_path / "code", clock)


@pytest.fixture
def reader(tmp_path, clock):
    return lambda **settings: Reader(GitSource(**{"path": "code", **settings}), tmp_path, clock, timedelta(hours=1))


async def titles(reader):
    """Of all that the source returned, repeats included."""
    await reader.news()
    return [item.title for item in reader.reading.items]


async def test_commits_within_the_lookback_come_once_oldest_first(repo, reader, clock):
    repo.commit("Old", days_ago=3)
    repo.commit("Přidat účty\r\n\r\nWhy it\r\nmatters.", "Second")
    mine, made = reader(), clock.now()

    first, second = await mine.news()

    assert (first.title, first.text, first.author, first.at) == ("Přidat účty", "Why it matters.", "Lee", made)
    assert second.label == repo.git("rev-parse", "HEAD")[:7]
    assert await titles(mine) == []
    repo.commit("Third")
    assert await titles(mine) == ["Third"]


async def test_last_takes_the_latest_commits_however_old(repo, reader, clock):
    repo.commit("One", "Two", "Three", days_ago=400)
    mine = reader(last=2)

    assert mine.source.first_read_starts(clock.now()) is None
    assert await titles(mine) == ["Two", "Three"]
    repo.commit("Four", "Five", "Six")
    assert await titles(mine) == ["Four", "Five", "Six"]


async def test_an_empty_repository_is_quiet_until_its_first_commit(repo, reader):
    mine = reader()
    assert await titles(mine) == []

    repo.commit("First", days_ago=9)
    assert await titles(mine) == ["First"]


@pytest.mark.parametrize("read_before", [False, True])
async def test_a_merge_brings_commits_with_old_dates(repo, reader, read_before):
    repo.commit("Base", days_ago=30)
    repo.git("switch", "-c", "side")
    repo.commit("Written long ago", days_ago=20)
    repo.git("switch", "main")
    mine = reader()
    if read_before:
        await mine.news()
    repo.git("merge", "--no-ff", "-m", "Merge", "side")

    assert await titles(mine) == ["Written long ago", "Merge"]


async def test_a_rebase_repeats_nothing_and_loses_nothing(repo, reader):
    repo.commit("Base", "Update")
    mine = reader()
    await mine.news()
    rebased = repo.git("rev-parse", "HEAD")
    repo.git("reset", "--hard", "HEAD~")
    repo.commit("Slipped in below")
    repo.git("cherry-pick", "--allow-empty", rebased)
    repo.git("cherry-pick", "--allow-empty", rebased)

    assert await titles(mine) == ["Slipped in below", "Update"]


async def test_a_force_push_whose_old_commits_are_gone_loses_nothing(repo, reader):
    repo.commit("Base", "Dropped")
    mine = reader()
    await mine.news()
    repo.git("update-ref", "HEAD", "HEAD~")
    repo.commit("Instead", days_ago=9)
    repo.forget_dropped_commits()

    assert (await titles(mine), mine.reading.gap) == (["Instead"], "")


async def test_a_history_replaced_whole_is_read_by_date_and_says_so(repo, reader):
    repo.commit("Base")
    mine = reader()
    await mine.news()
    repo.git("update-ref", "-d", "HEAD")
    repo.commit("Other base", days_ago=9)
    repo.commit("Fresh")
    repo.forget_dropped_commits()

    assert await titles(mine) == ["Fresh"]
    assert "gone from the repository" in mine.reading.gap


async def test_a_shallow_clone_is_read_and_says_when_it_misses_commits(repo, reader):
    repo.commit("One", "Two", days_ago=9)
    repo.git("clone", "--depth=1", repo.path.as_uri(), "../shallow")
    mine = reader(path="shallow", branch="origin/main")
    await mine.news()
    repo.commit("Three")
    repo.git("-C", "../shallow", "fetch")
    assert (await titles(mine), mine.reading.gap) == (["Three"], "")

    repo.commit("Missed", "Five")
    repo.git("-C", "../shallow", "fetch", "--depth=1")
    assert await titles(mine) == ["Five"]
    assert "--depth" in mine.reading.gap


async def test_more_commits_than_one_read_takes_come_in_parts(repo, reader, clock):
    now = int(clock.now().timestamp())
    person = f"committer Lee <lee@example.com> {now} +0000"
    script = "".join(
        f"commit refs/heads/{'side' if number % 2 else 'main'}\n{person}\ndata <<.\nChange {number}\n.\n"
        for number in range(1200)
    )
    repo.git("fast-import", given=script.encode())
    repo.git("merge", "--allow-unrelated-histories", "-m", "Merge", "side")
    mine = reader()

    first = await titles(mine)
    assert (len(first), str(mine.reading.incomplete)) == (1000, "201 more commits will come with the next read")
    assert sorted(first + await titles(mine)) == sorted([*(f"Change {number}" for number in range(1200)), "Merge"])
    assert mine.reading.incomplete is None


async def test_a_commit_that_names_the_reader_is_addressed_to_them(repo, reader):
    repo.commit("Fix\n\nCc: Dana <DANA@example.com>", "Fix\n\nCc: jordana@example.com")

    assert [item.to_me for item in await reader(me="dana@example.com").news()] == [True, False]


async def test_a_broken_commit_is_named_and_the_rest_go_on(repo, reader):
    repo.commit("Base")
    repo.forge("Lee <lee@example.com> never")
    repo.forge("Lee <lee@example.com> 1 +0000", "encoding ISO-8859-2\n", "Účty".encode("iso-8859-2"))

    _, broken, latin = await reader().news()

    assert isinstance(broken, Unparsable)
    assert latin.title == "Účty"


async def test_no_program_named_in_the_repositorys_settings_is_run(repo, reader, tmp_path):
    program = tmp_path / "program"
    program.write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    program.chmod(0o755)
    repo.commit("Base")
    signature = "gpgsig -----BEGIN PGP SIGNATURE-----\n \n -----END PGP SIGNATURE-----\n"
    repo.forge("Lee <lee@example.com> 1 +0000", signature, b"Signed")
    for key in ("gpg.program", "core.pager", "core.fsmonitor", "diff.external"):
        repo.git("config", key, str(program))
    repo.git("config", "log.showSignature", "true")

    assert await titles(reader()) == ["Base", "Signed"]
    assert not (tmp_path / "ran").exists()


async def test_a_bare_repository_is_read_whatever_git_dir_says(repo, reader, monkeypatch):
    repo.commit("Base")
    repo.git("clone", "--bare", ".", "../--bare.git")
    repo.commit("Only in the other")
    monkeypatch.setenv("GIT_DIR", str(repo.path / ".git"))

    assert await titles(reader(path="--bare.git")) == ["Base"]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"path": "nowhere"}, "not a git repository"),
        ({"path": "code/notes"}, "top folder"),
        ({"branch": "mian"}, "no commit on mian"),
    ],
)
async def test_a_wrong_path_or_branch_is_unreadable_not_quiet(repo, reader, settings, words):
    repo.commit("Base")
    (repo.path / "notes").mkdir()

    with pytest.raises(Unreadable, match=words):
        await reader(**settings).news()


async def test_a_missing_git_is_named(repo, reader, monkeypatch):
    monkeypatch.setenv("PATH", str(repo.path))

    with pytest.raises(Unreadable, match="install it"):
        await reader().news()


@pytest.mark.parametrize("branch", ["--output=x", "main\n--all", "a..b", "^main", ""])
def test_a_branch_cannot_be_an_option_or_a_range(branch):
    with pytest.raises(ValidationError, match="one branch"):
        GitSource(path=".", branch=branch)
