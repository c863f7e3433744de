import asyncio
import sqlite3
from contextlib import closing

import pytest
from pydantic import ValidationError

from allswell.connectors.records.sql import SqlSource
from allswell.errors import Unreadable, describe
from allswell.protocols.source import Unparsable
from support.contexts import context_for
from support.programs import free_port

pytestmark = pytest.mark.anyio

FAILED = "select * from jobs where state like 'fail%' order by id;"


class Jobs:
    """A database, and a reader that keeps its cursor as the runtime would."""

    def __init__(self, url, connection, home, clock):
        self.url, self.execute, self.clock = url, connection.execute, clock
        self.context = lambda: context_for(home, clock)
        self.cursor = None
        self.execute("create table jobs (id integer, title text, state text, tries integer)")
        self.execute(
            "insert into jobs values (1, 'Backup', 'failed', 1), (2, 'Export', 'failed', 1), (3, 'Sync', 'ok', 1)"
        )

    def source(self, query=FAILED, **keys):
        return SqlSource(**{"url": self.url, "query": query, **keys})

    async def read(self, query=FAILED, **keys):
        async with self.context() as context:
            reading = await self.source(query, **keys).read(context, "", self.cursor, self.clock.now())
        self.cursor = reading.cursor
        return reading.items


@pytest.fixture(params=["sqlite", "postgres"])
def jobs(request, tmp_path, clock):
    if request.param == "sqlite":
        url, connection = "sqlite:///my #jobs.db", sqlite3.connect(tmp_path / "my #jobs.db", isolation_level=None)
    else:
        server = request.getfixturevalue("postgres")
        url = server.new_database()
        connection = server.connect(url)
    with closing(connection):
        yield Jobs(url, connection, tmp_path, clock)


def only(engine):
    return pytest.mark.parametrize("jobs", [engine], indirect=True)


async def test_a_new_changed_or_returning_row_is_an_item(jobs):
    backup, export = await jobs.read()
    assert (backup.id, backup.title, backup.text) == ("1", "Backup", "id: 1\nstate: failed\ntries: 1")
    before = jobs.cursor
    assert (await jobs.read(), jobs.cursor) == ([], before)
    jobs.execute("update jobs set tries = 2 where id = 1")
    jobs.execute("update jobs set state = 'ok' where id = 2")
    [changed] = await jobs.read()
    assert changed.id == "1"
    assert changed.version != backup.version
    jobs.execute("update jobs set state = 'failed' where id = 2")
    [back] = await jobs.read()
    assert (back.id, back.text) == ("2", export.text)
    assert back.version != export.version


@only("sqlite")
async def test_a_version_column_keeps_other_changes_quiet(jobs):
    await jobs.read(fields={"version": "state"})
    jobs.execute("update jobs set tries = 2")
    assert await jobs.read(fields={"version": "state"}) == []


async def test_a_row_that_left_is_resolved_and_one_query_serves_the_run(jobs):
    source = jobs.source(fields={"tags": "state"})
    backup, export = await jobs.read()
    jobs.execute("update jobs set state = case id when 1 then 'ok' else 'failing' end")
    async with jobs.context() as context:
        assert await source.recheck(context, "", backup) is None
        jobs.execute("drop table jobs")
        assert (await source.recheck(context, "", export)).tags == ("failing",)
    async with jobs.context() as context:
        failures = await asyncio.gather(
            *(source.recheck(context, "", row) for row in (backup, export)), return_exceptions=True
        )
    assert [type(failure) for failure in failures] == [Unreadable, Unreadable]


async def test_duplicate_and_null_ids_are_named_and_the_rest_go_on(jobs):
    jobs.execute("insert into jobs values (2, 'Other', 'failed', 1), (null, 'Orphan', 'failed', 1)")
    items = await jobs.read()
    assert [item.id for item in items if not isinstance(item, Unparsable)] == ["1"]
    nameless, repeated = sorted(item.reason for item in items if isinstance(item, Unparsable))
    assert nameless.startswith('a record has no id: {"id":null,"title":"Orphan"')
    assert repeated == "different records have the id 2"


async def test_the_database_refuses_every_write(jobs, tmp_path):
    for query in (
        "delete from jobs returning id",
        "with gone as (delete from jobs returning id) select * from gone",
        "select 1 as id; commit; delete from jobs; commit",
        f"vacuum into '{tmp_path}/copy.db'",
        f"attach '{tmp_path}/copy.db' as copy",
    ):
        with pytest.raises(Unreadable, match="said"):
            await jobs.read(query)
    assert jobs.execute("select count(*) from jobs").fetchone() == (3,)
    assert not (tmp_path / "copy.db").exists()


@only("postgres")
async def test_a_function_cannot_write_either(jobs):
    jobs.execute("create function wipe() returns int as 'delete from jobs returning id' language sql")
    with pytest.raises(Unreadable, match="read-only transaction"):
        await jobs.read("select wipe() as id")


async def test_a_query_that_cannot_be_used_says_why(jobs):
    endless = "with recursive n(id) as (select 1 union all select id + 1 from n) select"
    for query, keys, said in (
        ("select title from jobs where false", {}, "no column id; set id to one of title"),
        ("select * from jobs, jobs as again", {}, "two columns are called id"),
        ("select * from job", {}, "job"),
        (FAILED, {"fields": {"title": "subject"}}, "no record has subject"),
        (f"{endless} id from n", {"max_rows": 5}, "over 5 rows"),
        (f"{endless} max(id) as id from n", {"timeout": "100ms"}, "took over 0.1s"),
    ):
        with pytest.raises(Unreadable, match=said):
            await jobs.read(query, **keys)


@only("postgres")
async def test_a_databases_own_types_are_shown(jobs):
    columns = "1.50 as id, timestamptz '2027-01-04 08:30+01' as at, 'ab'::bytea as blob, int4range(1, 3) as span"
    [item] = await jobs.read(f"select {columns}", url=jobs.url.replace("postgresql", "postgresql+psycopg"))
    assert (item.id, item.at) == ("1.50", jobs.clock.now())
    assert "blob: [2 bytes" in item.text
    assert "span: [1, 3)" in item.text


@only("sqlite")
async def test_a_missing_file_is_unreadable_and_is_not_created(jobs, tmp_path):
    with pytest.raises(Unreadable, match=r"no database file typo\.db"):
        await jobs.read(url="sqlite:///typo.db")
    assert not (tmp_path / "typo.db").exists()


@only("sqlite")
async def test_a_server_that_is_down_is_a_passing_fault_and_the_password_is_a_secret(jobs):
    with pytest.raises(Unreadable, match="refused") as raised:
        await jobs.read(url=f"postgres://reader:sql%20password-1@127.0.0.1:{free_port()}/jobs")
    assert raised.value.passing
    assert describe(Unreadable("sql password-1")) == "[secret]"


@pytest.mark.parametrize(
    ("url", "said"),
    [("mysql://db/x", "sqlite:///FILE"), ("postgresql://u:p@ss@db/x", "%40"), ("postgres://u:[p]/s@db/x", "%2F")],
)
def test_an_unusable_url_is_refused_with_the_fix(url, said):
    with pytest.raises(ValidationError, match=said):
        SqlSource(url=url, query=FAILED)


@only("sqlite")
async def test_a_server_that_goes_silent_is_hung_up_on_at_the_timeout(jobs):
    pytest.importorskip("psycopg")
    hung_up = asyncio.Event()

    async def greet_and_say_no_more(reader, writer):
        with closing(writer):
            await reader.read(1000)
            writer.write(b"R\0\0\0\x08\0\0\0\0" + b"S\0\0\0\x19client_encoding\0UTF8\0" + b"Z\0\0\0\x05I")
            await reader.read()
            hung_up.set()

    async with await asyncio.start_server(greet_and_say_no_more, "127.0.0.1", 0) as server, asyncio.timeout(10):
        url = f"postgresql://u@127.0.0.1:{server.sockets[0].getsockname()[1]}/d?sslmode=disable&gssencmode=disable"
        with pytest.raises(Unreadable, match=r"took over 0\.1s") as raised:
            await jobs.read(url=url, timeout="100ms")
        await hung_up.wait()
    assert raised.value.passing
