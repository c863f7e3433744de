"""Just enough of a WebSocket server for Slack's Socket Mode."""

import base64
import contextlib
import hashlib
import http.client
import json
import select
import socket
import socketserver
import threading

from allswell.text import Json

_TEXT, _CLOSE, _PING, _PONG = 1, 8, 9, 10
_HANDSHAKE_SALT = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"


class SocketMode(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Peer)
        self.url = f"ws://127.0.0.1:{self.server_address[1]}/link/?ticket=1"
        self.peers: list[_Peer] = []
        self.acknowledged: set[str] = set()
        self.changed = threading.Condition()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def deliver(self, envelope: Json, seconds: float = 20) -> None:
        """Send it to the newest client, once there is one, and wait until it is acknowledged."""
        with self.changed:
            if not self.changed.wait_for(lambda: self.peers, seconds):
                raise TimeoutError("no client connected")
            self.peers[-1].send(_TEXT, json.dumps(envelope).encode())
            if not self.changed.wait_for(lambda: envelope["envelope_id"] in self.acknowledged, seconds):
                raise TimeoutError("the client did not acknowledge")

    def dismiss(self) -> None:
        """Ask every client to reconnect, and send it nothing more."""
        with self.changed:
            while self.peers:
                self.peers.pop().send(_TEXT, b'{"type":"disconnect","reason":"refresh_requested"}')

    def close(self) -> None:
        self.shutdown()
        self.server_close()
        for peer in tuple(self.peers):
            with contextlib.suppress(OSError):
                peer.connection.shutdown(socket.SHUT_RDWR)


class _Peer(socketserver.StreamRequestHandler):
    server: SocketMode
    rbufsize = 0  # Or `select` would miss what is already buffered.

    def handle(self) -> None:
        self.rfile.readline()
        key = http.client.parse_headers(self.rfile)["sec-websocket-key"]
        accept = base64.b64encode(hashlib.sha1(f"{key}{_HANDSHAKE_SALT}".encode()).digest())
        self.wfile.write(b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n")
        self.wfile.write(b"Sec-WebSocket-Accept: %s\r\n\r\n" % accept)
        with self.server.changed:
            self.send(_TEXT, b'{"type":"hello"}')
            self.server.peers.append(self)
            self.server.changed.notify_all()
        with contextlib.suppress(OSError, EOFError):
            while self._receive() != _CLOSE:
                pass
        with self.server.changed, contextlib.suppress(ValueError):
            self.server.peers.remove(self)

    def send(self, opcode: int, data: bytes) -> None:
        size = len(data)
        length = bytes([size]) if size < 126 else b"\x7e" + size.to_bytes(2)
        with self.server.changed:
            self.wfile.write(bytes([0x80 | opcode]) + length + data)

    def _receive(self) -> int:
        # slack_sdk cannot close while it waits for a frame, so it gets one often.
        while not select.select([self.connection], [], [], 0.05)[0]:
            self.send(_PING, b"ping")
        first, second = self._take(2)
        opcode, size = first & 0x0F, second & 0x7F
        if size >= 126:
            size = int.from_bytes(self._take(2 if size == 126 else 8))
        mask = self._take(4)
        data = bytes(byte ^ mask[index % 4] for index, byte in enumerate(self._take(size)))
        if opcode == _PING:
            self.send(_PONG, data)
        elif opcode == _TEXT:
            with self.server.changed:
                self.server.acknowledged.add(json.loads(data)["envelope_id"])
                self.server.changed.notify_all()
        return opcode

    def _take(self, size: int) -> bytes:
        data = self.connection.recv(size, socket.MSG_WAITALL) if size else b""
        if len(data) < size:
            raise EOFError
        return data
