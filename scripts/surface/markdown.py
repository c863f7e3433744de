"""The little Markdown that the reference needs."""

from collections.abc import Iterable, Sequence


def blocks(*parts: str) -> str:
    return "\n\n".join(part for part in parts if part)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Without the columns that are empty, and nothing at all without rows."""
    cells = [[" ".join(cell.split()).replace("|", r"\|") for cell in row] for row in rows]
    used = [n for n in range(len(header)) if any(row[n] for row in cells)]
    head, *body = ("|" + "".join(f" {row[n]} |" if row[n] else " |" for n in used) for row in (header, *cells))
    return "\n".join([head, "|" + "---|" * len(used), *body]) if body else ""


def code(text: object) -> str:
    return f"`{text}`" if str(text) else ""


def codes(texts: Iterable[object]) -> str:
    return ", ".join(map(code, texts))


def fenced(language: str, text: str) -> str:
    return f"```{language}\n{text}\n```"


def bounds(low: float | None, high: float | None) -> str:
    if low is not None and high is not None:
        return f"{low:,} to {high:,}"
    return f"at least {low:,}" if low is not None else f"at most {high:,}" if high is not None else ""
