"""Who may use the console. All of it follows from one token, so consoles that share the token share their sessions."""

import hmac
import secrets
from datetime import timedelta
from urllib.parse import urlencode

from starlette.requests import HTTPConnection
from starlette.responses import Response

from allswell import redaction
from allswell.clock import Clock

SESSION = timedelta(days=30)


class Access:
    def __init__(self, token: str | None = None, clock: Clock | None = None) -> None:
        self.token = (token or "").strip() or secrets.token_urlsafe(32)
        self._clock = clock or Clock()
        # Browsers share cookies between ports, so two homes on one host need two names.
        self._cookie = f"allswell-{self._sign('cookie')[:8]}"
        redaction.add_credential(self.token)

    def sign_in_link(self, base_url: str) -> str:
        return f"{base_url.rstrip('/')}/sign-in?{urlencode({'token': self.token})}"

    def allows(self, request: HTTPConnection) -> bool:
        return self.has_bearer(request) or self._session(request) is not None

    def has_bearer(self, request: HTTPConnection) -> bool:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        return scheme.lower() == "bearer" and self.is_token(token)

    def is_token(self, text: str) -> bool:
        return _same(text.strip(), self.token)

    def sign_in(self, request: HTTPConnection, response: Response) -> None:
        """The cookie is signed with the token and does not hold it."""
        session = f"{int((self._clock.now() + SESSION).timestamp())}.{secrets.token_hex(12)}"
        response.set_cookie(
            self._cookie,
            f"{session}.{self._sign(f'session {session}')}",
            max_age=int(SESSION.total_seconds()),
            httponly=True,
            # Not strict, or a link in a notice would open signed out. No GET changes anything.
            samesite="lax",
            secure=request.url.scheme == "https",
        )

    def sign_out(self, response: Response) -> None:
        response.delete_cookie(self._cookie, httponly=True)

    def form_token(self, request: HTTPConnection) -> str:
        """What this session's forms carry against CSRF. Empty without a session."""
        session = self._session(request)
        return self._sign(f"form {session}") if session else ""

    def allows_form(self, request: HTTPConnection, carried: str) -> bool:
        """A browser never adds a bearer token by itself, so a request with one cannot be forged."""
        return self.has_bearer(request) or (bool(carried) and _same(carried, self.form_token(request)))

    def _session(self, request: HTTPConnection) -> str | None:
        session, _, signature = request.cookies.get(self._cookie, "").rpartition(".")
        if not _same(signature, self._sign(f"session {session}")):
            return None
        return session if int(session.partition(".")[0]) > self._clock.now().timestamp() else None

    def _sign(self, text: str) -> str:
        return hmac.new(self.token.encode(), text.encode(), "sha256").hexdigest()


def _same(given: str, wanted: str) -> bool:
    return hmac.compare_digest(given.encode(), wanted.encode())
