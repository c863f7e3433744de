"""A real PostgreSQL server on loopback."""

import contextlib
import itertools
import signal
import subprocess

import pytest

from support.programs import as_user, folder_for, free_port, program, running, wait_until


class Postgres:
    def __init__(self, folder, fsync):
        self.port = free_port()
        self._folder = folder
        self._fsync = fsync
        self._numbers = itertools.count(1)
        self._process = None
        self._running = contextlib.ExitStack()
        self._user = {"cwd": folder, **as_user("postgres")}
        options = ["-A", "trust", "-U", "postgres", "-E", "UTF8", "--no-locale", "--no-sync"]
        subprocess.run([program("initdb"), "-D", "data", *options], check=True, capture_output=True, **self._user)

    def url(self, database="postgres"):
        return f"postgresql://postgres@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        """The URL of an empty database."""
        name = f"test{next(self._numbers)}"
        with self.connect() as connection:
            connection.execute(f"create database {name}")
        return self.url(name)

    def drop(self, url):
        """Hundreds of them would take gigabytes."""
        with self.connect() as connection:
            connection.execute(f"drop database {url.rpartition('/')[2]} with (force)")

    def connect(self, url=None):
        """A psycopg connection that commits each statement."""
        import psycopg

        return psycopg.connect(url or self.url(), autocommit=True)

    def start(self):
        """After `stop`, on the same port and with the same data."""
        if self._process is None:
            command = [program("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", self._folder]
            command += ["-c", f"fsync={'on' if self._fsync else 'off'}", "-c", "max_connections=200"]
            self._process = self._running.enter_context(running(command, self.port, **self._user))
            wait_until(self._ready, "postgres")

    def stop(self):
        """Drops every open connection."""
        if self._process is not None:
            self._process.send_signal(signal.SIGINT)  # SIGTERM would wait for the clients to leave.
            self._running.close()
            self._process = None

    def _ready(self):
        import psycopg

        with contextlib.suppress(psycopg.OperationalError), self.connect():
            return True
        return False


@contextlib.contextmanager
def postgres_server(*, fsync=False):
    with folder_for("postgres") as folder:
        server = Postgres(folder, fsync)
        try:
            server.start()
            yield server
        finally:
            server.stop()


@pytest.fixture(scope="session")
def postgres():
    """A test that stops it must start it again."""
    with postgres_server() as server:
        yield server
