import os
import socket

import pytest


@pytest.fixture
def newcomer(tmp_path, model, monkeypatch):
    """An empty folder and a bare environment, in which every provider is the scripted model.

    Only servers that the test itself has started can be reached, whatever address a page gives.
    """
    for name in set(os.environ) - {"PATH", "PYTEST_CURRENT_TEST"}:
        monkeypatch.delenv(name)
    variables = {
        "HOME": tmp_path,
        "COLUMNS": 200,
        "ANTHROPIC_BASE_URL": model.url,
        "ANTHROPIC_API_KEY": model.api_key,
        "OPENAI_BASE_URL": model.base_url,
        "OPENAI_API_KEY": model.api_key,
        "OLLAMA_HOST": f"{model.url}/ollama",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.chdir(tmp_path)

    ours, refused = {("127.0.0.1", model.port)}, []
    listen, connect, look_up = socket.socket.listen, socket.socket.connect, socket.getaddrinfo

    def require(allowed, address):
        if not allowed:
            refused.append(address)
            raise OSError(f"an example reaches for {address}")

    def listening(self, *backlog):
        listen(self, *backlog)
        ours.add(self.getsockname())

    def connecting(self, address):
        require(address in ours, address)
        connect(self, address)

    def looking_up(host, *arguments, **keywords):
        require(host in ("127.0.0.1", b"127.0.0.1"), host)
        return look_up(host, *arguments, **keywords)

    monkeypatch.setattr(socket.socket, "listen", listening)
    monkeypatch.setattr(socket.socket, "connect", connecting)
    monkeypatch.setattr(socket, "getaddrinfo", looking_up)
    yield tmp_path
    # A run turns the error into an outcome, which an example may not look at.
    assert refused == []
