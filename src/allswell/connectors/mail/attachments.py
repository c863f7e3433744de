"""The text of an attachment."""

import io
import logging
from pathlib import PurePosixPath

from allswell.connectors.mail.mime import Attachment, Mail, children
from allswell.errors import Unreadable, describe
from allswell.html import html_to_text
from allswell.text import cut

MAX_CHARACTERS = 200_000
MAX_PAGES = 200
_MAX_PDF_STREAM = 10_000_000
# Mail programs often send these as application/octet-stream, and Outlook sends a .csv as an Excel file.
_TEXT_SUFFIXES = {".txt", ".md", ".csv", ".tsv", ".log", ".json", ".xml", ".yaml", ".yml", ".ics", ".eml"}
_TEXT_TYPES = ("text/", "application/json", "application/xml")

# Without a handler, pypdf's remarks on a stranger's file would be printed to the terminal.
logging.getLogger("pypdf").addHandler(logging.NullHandler())


def attachment_text(raw: bytes, name: str) -> str:
    """Of the attachment with this name in a whole mail. Raises `Unreadable`."""
    try:
        attachments = Mail.parse(raw).attachments
        if name not in attachments:
            raise Unreadable(f"the mail has no such attachment; it has: {', '.join(attachments) or 'none'}", "missing")
        return cut(_text(attachments[name], name), MAX_CHARACTERS)
    except Unreadable:
        raise
    except Exception as error:  # A damaged PDF makes its parser raise nearly anything.
        raise Unreadable(f"{name} cannot be read: {describe(error)}") from None


def _text(attachment: Attachment, name: str) -> str:
    suffix = PurePosixPath(name.lower()).suffix.partition(" ")[0]
    if enclosed := children(attachment.part):
        mail = Mail(enclosed[0])
        sender = ", ".join(f"{person} <{address}>".strip() for person, address in mail.people("from"))
        return f"From: {sender}\nDate: {mail.header('date')}\nSubject: {mail.subject}\n\n{mail.text}"
    if attachment.type == "application/pdf" or suffix == ".pdf":
        return _pdf_text(attachment.content(), name)
    if attachment.type == "text/html" or suffix in (".html", ".htm"):
        return html_to_text(attachment.text())
    if attachment.type.startswith(_TEXT_TYPES) or suffix in _TEXT_SUFFIXES:
        return attachment.text()
    raise Unreadable(f"{name} is {attachment.type}; only text, HTML, mail and PDF attachments can be read")


def _pdf_text(content: bytes, name: str) -> str:
    import pypdf

    with pypdf.apply_configuration(zlib_maximum_output_length=_MAX_PDF_STREAM):
        reader = pypdf.PdfReader(io.BytesIO(content))
        if reader.is_encrypted and not reader.decrypt(""):
            raise Unreadable(f"{name} is protected by a password", "access")
        pages: list[str] = []
        for page in reader.pages[:MAX_PAGES]:
            pages.append(page.extract_text())
            if sum(map(len, pages)) > MAX_CHARACTERS:
                break
        left = len(reader.pages) - len(pages)
    if not (text := "\n\n".join(pages).strip()):
        raise Unreadable(f"{name} holds no text; it may be a scan")
    # First, so that it survives a cut.
    return f"[only the first {len(pages)} of {len(pages) + left:,} pages]\n{text}" if left else text
