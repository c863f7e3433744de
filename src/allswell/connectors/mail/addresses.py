"""Addresses and message ids that are safe to put in a header or an SMTP command."""

import re
from email.utils import getaddresses
from typing import Annotated

from pydantic import AfterValidator

from allswell.protocols.settings import Strings

# Names the agent that sent a message, so that its own mail never comes back as an item.
AGENT_HEADER = "X-Allswell-Agent"

# `%` and `!` are left out because old relays take them as routes to another address.
_ADDRESS = re.compile(r"(?!.*=\?)[\w#$&'*+/=?^`{|}~.-]{1,64}@[a-z0-9-]{1,63}(?:\.[a-z0-9-]{1,63})*", re.I | re.ASCII)
_MESSAGE_ID = re.compile(r"<[!-;=?-~]{1,250}>")


def is_address(text: str) -> bool:
    return len(text) <= 254 and _ADDRESS.fullmatch(text) is not None


def message_ids(header: str) -> list[str]:
    return _MESSAGE_ID.findall(header)


def written_addresses(text: str) -> list[tuple[str, str]]:
    """The names and addresses in a setting such as `Dana <dana@example.com>, lee@example.com`."""
    found = getaddresses([text.replace(";", ",").strip(" ,\n")])
    if not found or not all(is_address(address) and name.isprintable() for name, address in found):
        raise ValueError("write a mail address in ASCII, such as dana@example.com or Dana <dana@example.com>")
    return found


def bare_addresses(entries: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(address for entry in entries for _, address in written_addresses(entry)))


Addresses = Annotated[Strings, AfterValidator(bare_addresses)]
