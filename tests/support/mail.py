"""Mails, PDFs and a certificate for the mail tests."""

import functools
import subprocess
import tempfile
from email.message import EmailMessage
from email.utils import make_msgid
from pathlib import Path

from support.programs import program


def mail(subject="Hello", text="How are you?", sender="Ann <ann@example.org>", to="dana@example.com", **headers):
    """Write `In_Reply_To` for the header In-Reply-To. `None` leaves a header out."""
    message = EmailMessage()
    headers = {"From": sender, "To": to, "Subject": subject, "Message_ID": make_msgid(domain="example.org"), **headers}
    for name, value in headers.items():
        if value is not None:
            message[name.replace("_", "-")] = value
    message.set_content(text)
    return message


@functools.cache
def _certificate():
    folder = tempfile.TemporaryDirectory(prefix="allswell-")
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key.pem -out cert.pem"
    names = "-subj /CN=allswell-test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [program("openssl"), *request.split(), *names.split()], cwd=folder.name, check=True, capture_output=True
    )
    return folder


def certificate():
    """The paths of a self-signed certificate for 127.0.0.1 and of its key."""
    folder = Path(_certificate().name)
    return folder / "cert.pem", folder / "key.pem"
