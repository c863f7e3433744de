"""What a Slack message says, as plain text."""

import re
from collections.abc import Iterator, Mapping
from html import escape

from allswell.text import Json, shorten

_DEEPEST = 12
_REFERENCE = re.compile(r"<([^<>|]*)(?:\|([^<>]*))?>")
_MENTION = re.compile(r"<@(\w+)[|>]")
# Code and references match first, so that they are left alone. Strikethrough stays: it changes the meaning.
_EMPHASIS = re.compile(r"`[^`]*`|<[^<>]*>|(?<![\w*])([*_])(?!\s)((?:[^*_<\n]|<[^<>]*>)++)(?<!\s)\1(?![\w*])")
_REFERENCES = {"user": "<@{}>", "channel": "<#{}>", "usergroup": "<!subteam^{}>"}


def markup_of(message: Json) -> str:
    """Its text, blocks, attachments and files, still in Slack's markup."""
    text = message.get("text") or ""
    # A person's message has its text again as a rich_text block; an app's text is a summary of its blocks.
    blocks = [block for block in message.get("blocks") or () if not text or "bot_id" in message or _is_layout(block)]
    shown = "\n".join(_lines(blocks))
    parts: list[str] = [text, shown]
    if shown and text and _letters(shown) in _letters(text):
        parts = [text]
    elif shown and _letters(text) in _letters(shown):
        parts = [shown]
    parts += map(_attachment, message.get("attachments") or ())
    parts += (f"[file: {file.get('title') or file.get('name') or 'unnamed'}]" for file in message.get("files") or ())
    return "\n".join(part for part in parts if part)


def mentioned(markup: str) -> set[str]:
    return set(_MENTION.findall(markup))


def plain_text(markup: str, names: Mapping[str, str]) -> str:
    def reference(found: re.Match[str]) -> str:
        target, label = found[1], found[2] or ""
        if target.startswith("@"):
            return "@" + (names.get(target[1:]) or label or target[1:])
        if target.startswith("#"):
            return "#" + (label or target[1:])
        if target.startswith("!"):
            return label if "^" in target and label else "@" + target[1:].rpartition("^")[2]
        address = target.removeprefix("mailto:")
        return address if label in address else f"{label} ({address})"

    text = _REFERENCE.sub(reference, _EMPHASIS.sub(lambda found: found[2] or found[0], markup))
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&").strip()


def _letters(markup: str) -> str:
    return re.sub(r"[\W_]+", "", plain_text(markup, {}))


def _is_layout(block: Json) -> bool:
    return block.get("type") != "rich_text"


def _attachment(attachment: Json) -> str:
    if attachment.get("from_url") and not attachment.get("is_msg_unfurl"):
        # A page's preview is Slack's addition, not the author's words.
        return f"[link: {shorten(attachment['title'], 100)}]" if attachment.get("title") else ""
    parts = [attachment.get(key) for key in ("pretext", "author_name", "title", "text")]
    parts += (f"{field.get('title', '')}: {field.get('value', '')}" for field in attachment.get("fields") or ())
    parts += _lines(attachment.get("blocks"))
    return "\n".join(part for part in parts if part) or str(attachment.get("fallback") or "")


def _lines(node: object, depth: int = 0) -> Iterator[str]:
    if depth > _DEEPEST:
        raise ValueError("its blocks are nested too deeply")
    if isinstance(node, str):
        yield node
    elif isinstance(node, list):
        for child in node:
            yield from _lines(child, depth + 1)
    elif isinstance(node, dict) and node.get("type") != "actions":
        if node.get("type") in ("rich_text_section", "rich_text_quote", "rich_text_preformatted"):
            yield "".join(map(_inline, node.get("elements") or ()))
        else:
            for key in ("title", "text", "fields", "elements", "rows", "alt_text"):
                yield from _lines(node.get(key), depth + 1)


def _inline(element: Json) -> str:
    kind, text = element.get("type", ""), escape(element.get("text") or "", quote=False)
    if kind in _REFERENCES:
        return _REFERENCES[kind].format(element.get(f"{kind}_id"))
    if kind == "link":
        return f"<{element.get('url')}|{text}>"
    if kind == "broadcast":
        return f"<!{element.get('range')}>"
    return f":{element.get('name')}:" if kind == "emoji" else text
