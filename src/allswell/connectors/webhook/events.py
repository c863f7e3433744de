"""Makes an item of a webhook's body, which may have any shape."""

import json
from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qs

from allswell.protocols.source import Item
from allswell.text import Json, compact, is_link, plain, shorten

MAX_DEPTH = 100

# What a GitHub event is about, most specific first.
_SUBJECTS = ("pull_request", "issue", "discussion", "release", "workflow_run", "workflow_job", "check_run")
# The parts of a GitHub event that are the same every time, and long.
_BOILERPLATE = ("repository", "sender", "organization", "installation", "enterprise")
_TAGS = {
    "opened": "open",
    "reopened": "open",
    "closed": "closed",
    "edited": "edited",
    "assigned": "assigned",
    "review_requested": "review_requested",
    "approved": "approved",
    "changes_requested": "changes_requested",
    "failure": "checks_failing",
    "timed_out": "checks_failing",
    "success": "checks_passing",
}


class BadBody(ValueError):
    pass


def to_item(delivery: str, headers: Mapping[str, str], body: bytes) -> Item:
    text = body.decode("utf-8-sig", "replace").replace("\r\n", "\n").strip()
    if "\0" in text:
        raise BadBody("the body is not UTF-8 text; send JSON, a form or plain text")
    event = headers.get("x-github-event")
    data = _parse(text, headers.get("content-type", "").lower())
    if event and isinstance(data, dict) and isinstance(data.get("payload"), str):
        data = _parse(data["payload"], "application/json")  # GitHub's default content type wraps the JSON in a form.
    if data is None:
        return Item(id=delivery, title=_line(text.partition("\n")[0]) or "An event with no body", text=plain(text))
    return _github(delivery, event, data) if event and isinstance(data, dict) else _generic(delivery, data)


def _parse(text: str, content_type: str) -> Any:
    """JSON is tried whatever the type says, since `curl -d` calls everything a form. `None` means plain text."""
    too_deep = BadBody(f"the JSON is nested more than {MAX_DEPTH} levels deep")
    try:
        data = json.loads(text)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        if text and content_type.partition(";")[0].strip().endswith(("/json", "+json")):
            raise BadBody(f"the body is not valid JSON: {error}") from None
        if "urlencoded" not in content_type or "=" not in text or " " in text:
            return None
        form = parse_qs(text, keep_blank_values=True)
        return {name: values[0] if len(values) == 1 else values for name, values in form.items()}
    level = [data]
    for _ in range(MAX_DEPTH + 1):
        containers = (value for value in level if isinstance(value, dict | list))
        level = [child for value in containers for child in (value.values() if isinstance(value, dict) else value)]
    if level:
        raise too_deep
    return data


def _generic(delivery: str, data: Any) -> Item:
    """The whole body is the text, so a guess at the other fields that misses loses nothing."""

    def field(*names: str) -> str:
        # Standard Webhooks puts the particulars under `data`.
        return _first(data, *names) or _first(data, *(f"data.{name}" for name in names))

    text = compact(data)
    words = (field("type", "event"), field("title", "subject", "summary", "message", "text", "name"))
    return Item(
        id=delivery,
        title=_line(": ".join(filter(None, words)) or text),
        text=plain(text),
        url=_url(field("html_url", "url", "link")),
        author=_line(field("author", "from", "sender", "user")),
        conversation=_line(field("conversation", "conversation_id", "thread_id", "groupKey")),
    )


def _github(delivery: str, event: str, data: Json) -> Item:
    kind = next((name for name in _SUBJECTS if isinstance(data.get(name), dict)), "")
    subject = data[kind] if kind else {}
    repo, number, action = _first(data, "repository.full_name"), _first(subject, "number"), _first(data, "action")
    place = f"{repo}#{number}" if number else repo
    about = _first(subject, "title", "name", "tag_name") or _first(data, "ref")
    what = " ".join(filter(None, (event.replace("_", " "), action.replace("_", " "), place)))

    if isinstance(commits := data.get("commits"), list) and commits:
        text = "\n".join(f"{_first(commit, 'id')[:7]} {_line(_first(commit, 'message'))}" for commit in commits)
    elif kind:
        said = next((data[name] for name in ("comment", "review") if isinstance(data.get(name), dict)), subject)
        text = _first(said, "body", "content", "output.summary", "display_title")
    else:
        text = compact({name: value for name, value in data.items() if name not in _BOILERPLATE})

    state = _first(data, "review.state").lower() or _first(subject, "conclusion")
    state = state or ("" if data.get("comment") or kind == "release" else action)
    tag = "merged" if action == "closed" and subject.get("merged") is True else _TAGS.get(state)
    details = {
        "label": _first(data, "label.name"),
        "assignee": _first(data, "assignee.login"),
        "reviewer": _first(data, "requested_reviewer.login", "requested_team.name"),
        "branch": _first(subject, "head_branch", "head.ref"),
        "conclusion": _first(subject, "conclusion"),
    }
    links = ("comment.html_url", "review.html_url", f"{kind}.html_url", "alert.html_url", "compare", "compare_url")
    return Item(
        id=delivery,
        title=_line(f"{what}: {about}" if about else what),
        text=plain(text),
        url=_url(_first(data, *links, "repository.html_url")),
        label=_line(place.rpartition("/")[2]),
        author=_line(_first(data, "sender.login")),
        tags=(tag,) if tag else (),
        conversation=_line(place) if number else "",
        details={name: _line(value) for name, value in details.items() if value},
    )


def _first(data: Any, *paths: str) -> str:
    """The first of these dotted paths that leads to some text or a number."""
    for path in paths:
        value = data
        for name in path.split("."):
            value = value.get(name) if isinstance(value, dict) else None
        if type(value) in (str, int) and value != "":
            return str(value)
    return ""


def _line(text: str) -> str:
    return shorten(plain(text), 200)


def _url(text: str) -> str:
    return text if is_link(text) and plain(text) == text else ""
