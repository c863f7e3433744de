"""What an agent is told about a mail, and whether it may be answered."""

import re
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from zlib import crc32

from allswell.connectors.mail.addresses import AGENT_HEADER, is_address, message_ids
from allswell.connectors.mail.mime import Mail
from allswell.protocols.source import Item
from allswell.text import Json, fingerprint, shorten

_NO_REPLY = re.compile(r"(?:^|[._+-])(?:no|do[._-]?not)[._-]?reply(?:$|[._+\d-])|^bounces?(?:$|[+-])|-bounces(?:$|\+)")
_MOST_REFERENCES = 20


def is_own(mail: Mail, agent: str) -> bool:
    return mail.header(AGENT_HEADER) == fingerprint(agent)


def mail_item(mail: Mail, me: tuple[str, ...] = ()) -> Item:
    senders = mail.people("from")
    # Never Reply-To: tools take this address for the sender's identity, and DMARC vouches only for From.
    sender = senders[0][1] if len(senders) == 1 and is_address(senders[0][1]) else ""
    own_id = message_ids(mail.header("message-id"))[:1]
    thread = (message_ids(mail.header("references")) or message_ids(mail.header("in-reply-to"))[:1]) + own_id
    tags = _tags(mail, sender)
    automatic = bool(tags) or _is_bulk(mail, sender)
    files = {name: crc32(file.content().replace(b"\r", b"")) for name, file in mail.attachments.items()}
    # Message-IDs are repeated and forged, and under one id the later mail would replace the earlier.
    content = fingerprint([senders, mail.header("date"), mail.subject, mail.text, files])
    return Item(
        id="".join(own_id) + content,
        version=content,
        title=mail.subject,
        text=mail.text + ("\n[… the message ends early]" if mail.ends_early else ""),
        author=_shown(senders),
        at=_date(mail),
        tags=tags,
        to_me=not {address.lower() for _, address in mail.people("to")}.isdisjoint(map(str.lower, me)),
        # With the sender in it, forged References cannot join someone else's conversation.
        conversation=fingerprint([sender.lower(), thread[0]]) if sender and thread else "",
        automatic=automatic,
        origin=_origin(mail, sender, own_id, thread) if sender and not automatic else None,
        attachments=tuple(mail.attachments),
        details={name: shown for name in ("to", "cc", "reply-to") if (shown := _shown(mail.people(name)))},
        ref={"message_id": "".join(own_id)},
    )


def _origin(mail: Mail, sender: str, own_id: list[str], thread: list[str]) -> Json:
    return {
        "via": "smtp",
        "to": sender,
        "subject": mail.subject,
        "in_reply_to": "".join(own_id),
        "references": thread[:1] + thread[1:][1 - _MOST_REFERENCES :],
    }


def _tags(mail: Mail, sender: str) -> tuple[str, ...]:
    is_report = mail.message.get_content_type() == "multipart/report"
    if (
        (is_report and "delivery-status" in mail.header("content-type").lower())
        or mail.header("x-failed-recipients")
        or "mailer-daemon" in (sender or mail.header("from")).lower()
    ):
        return ("bounce",)
    if (
        is_report
        or not re.match(r"no\b|$", mail.header("auto-submitted"), re.IGNORECASE)
        or mail.header("return-path") == "<>"
        or mail.header("precedence").lower() == "auto_reply"
        or any(name in mail.message for name in ("x-autoreply", "x-autorespond"))
    ):
        return ("automatic",)
    return ()


def _is_bulk(mail: Mail, sender: str) -> bool:
    return bool(
        any(name in mail.message for name in ("list-id", "list-unsubscribe", "list-post"))
        or mail.header("precedence").lower() in ("bulk", "list", "junk")
        or re.search(r"\b(?:all|autoreply)\b", mail.header("x-auto-response-suppress"), re.IGNORECASE)
        or _NO_REPLY.search(sender.partition("@")[0].lower())
    )


def _shown(people: list[tuple[str, str]]) -> str:
    # The name is cut first, so that a long one cannot push the address out of sight.
    return shorten(", ".join(f"{shorten(name, 80)} <{address}>" if name else address for name, address in people), 400)


def _date(mail: Mail) -> datetime | None:
    try:
        date = parsedate_to_datetime(mail.header("date"))
        return date.replace(tzinfo=date.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        return None
