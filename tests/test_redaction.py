import pytest
from pydantic import TypeAdapter

from allswell import redaction
from allswell.protocols.settings import Headers, check_url
from allswell.redaction import in_strings, mask, redact, redact_credentials, unmask
from allswell.text import cut, head, shorten

KEY = "zq7-Xw2Lk9Vb4Nm1Rt6Yp3"


@pytest.fixture(autouse=True)
def register(monkeypatch):
    monkeypatch.setattr(redaction, "_credentials", {})
    monkeypatch.setattr(redaction, "_variables", {})
    monkeypatch.setattr(redaction, "_pieces", set())
    redaction.add_credential(KEY)


@pytest.mark.parametrize("cutter", [cut, head, shorten])
def test_no_cut_leaves_part_of_a_secret(cutter):
    redaction.add_credential("zq  open\nsesame")
    text = f"start {KEY}{KEY} and zq  open\nsesame end"
    for limit in range(1, len(text) + 1):
        assert "z" not in redact_credentials(cutter(text, limit))
    assert cutter(text, 5).startswith("star")


def test_a_cut_elsewhere_is_the_same_whatever_is_secret_so_that_versions_stay():
    assert shorten(f"{KEY} was refused by the server", 30) == f"{KEY} was re…"


@pytest.mark.parametrize(
    "word", ["ollama", "lm-studio", "not-needed", "sk-no-key-required", "unused", "ChangeMe", "postgres", "xxxxxxxx"]
)
def test_a_placeholder_is_no_secret(word):
    redaction.add_variable("KEY", word)
    redaction.add_credential(word)
    assert redact(f"{word} is down") == f"{word} is down"


@pytest.mark.parametrize("password", ["sunshine", "ollama-9f2", "password1", "123456"])
def test_a_weak_password_is_still_a_secret(password):
    redaction.add_credential(password)
    assert redact(f"tried {password}") == "tried [secret]"


def test_what_is_compared_is_masked_and_comes_back_whole():
    redaction.add_credential("123456")
    ref = {"path": f"{KEY}.md", "uid": 91234567, "all": [KEY]}
    masked = in_strings(ref, mask)
    assert KEY not in str(masked)
    assert in_strings(masked, unmask) == ref


def test_an_error_shows_no_long_piece_of_a_key_that_a_library_has_shortened():
    error = f"input_value='{KEY[:15]}...{KEY[-13:].upper()}', not a number"
    assert redact(error) == "input_value='[secret]...[secret]', not a number"


def test_the_pieces_of_a_secret_url_or_phrase_are_ordinary_words():
    redaction.add_credential("https://hooks.example.com/services/T123/B456")
    redaction.add_credential("correct-horse-battery-staple")
    assert redact(text := "hooks.example.com wants a correct-horse-battery") == text


@pytest.mark.parametrize(
    "echo",
    [
        r"Kd8\/Qm2+Zx5Tw=",
        r"Kd8/Qm2\u002BZx5Tw=",
        r"Kd8/Qm2+Zx5Tw\u003d",
        r"Kd8\u002FQm2+Zx5Tw=",
        r"Kd8\u002fQm2+Zx5Tw=",
    ],
)
def test_a_key_is_known_however_a_server_escapes_its_json(echo):
    redaction.add_credential("Kd8/Qm2+Zx5Tw=")
    assert redact_credentials(f'{{"error":"bad key {echo}"}}') == '{"error":"bad key [secret]"}'
    assert unmask(mask(echo)) == echo


def test_a_password_in_a_url_is_also_known_decoded():
    check_url("https://bob:Tr0ub%40dor%23Horse+9@example.test/")
    assert redact_credentials("tried Tr0ub@dor#Horse+9") == "tried [secret]"


@pytest.mark.parametrize(
    "name", ["key", "api_key", "apiKey", "private-token", "client_secret", "password", "sig", "X-Amz-Signature", "auth"]
)
@pytest.mark.parametrize("written", ["Kd8/Qm2+Zx5", "Kd8%2fQm2%2bZx5"])
def test_a_key_in_a_query_is_a_secret(name, written):
    check_url(f"https://example.test/?page=1&{name}={written}#top")
    assert redact_credentials(f"{written} Kd8/Qm2+Zx5 Kd8%2FQm2%2BZx5") == "[secret] [secret] [secret]"


@pytest.mark.parametrize(
    "pair",
    [
        *(f"{name}=payments" for name in ("project", "projectKey", "sort_key", "pageToken", "keyword", "author")),
        "bypass=payments",
        "api_key=ollama",
        "key={issue_key}",
    ],
)
def test_the_rest_of_a_query_stays_in_what_is_read(pair):
    redaction.add_variable("PROJECT", "payments")
    check_url(f"https://example.test/?{pair}")
    assert redact_credentials(pair) == pair


@pytest.mark.parametrize(
    "key",
    ["8fK2mQzLp0XvR7nB4tYwCd3E", "0b9f6c1e-7d42-4a55-9c03-5e8a1f27d6b4", "private-9c1f0e7ab35d48e2b6a07c59d13f8e42"],
)
def test_a_key_in_the_path_of_a_url_is_no_part_of_an_error(key):
    words = ("release-notes-2026-12", "QuarterlyReport2026", "internationalization", "20261231120000123")
    redaction.add_variable("HOOK", f"https://hooks.example.test/{'/'.join(words)}/{key}?page=1")
    assert redact(f"Cannot GET /{'/'.join(words)}/{key}") == f"Cannot GET /{'/'.join(words)}/[secret]"


@pytest.mark.parametrize(
    ("name", "is_variable", "is_secret"),
    [
        ("X-Tenant", False, False),
        ("Notion-Version", False, False),
        ("X-Tenant", True, True),
        ("X-Tenant-Key", False, True),
        ("X-Anything", False, True),
    ],
)
def test_a_header_that_is_a_plain_setting_rewrites_no_address(name, is_variable, is_secret):
    if is_variable:
        redaction.add_variable("VALUE", "acmecorp")
    TypeAdapter(Headers).validate_python({name: "acmecorp"})
    assert ("acmecorp" not in redact_credentials("bob@acmecorp.example")) == is_secret
