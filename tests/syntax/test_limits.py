"""The limits on the shape of source, and the shortcuts that the scanner takes."""

import random

import pytest

from fxlint.syntax import limits
from fxlint.syntax.outline import Outline
from fxlint.syntax.scan import scan
from fxlint.syntax.source import Source, Unreadable


def outline(text):
    return Outline(Source("/m.py", text))


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("(" * 201 + "1" + ")" * 201, "nested deeper"),
        ("[" * 201 + "1, " * 500 + "]" * 201, "nested deeper"),
        ("a" + " + a" * 1001, "a chain"),
        ("a" + ".f(1, 2)" * 1001, "a chain"),
        ("[1, {2: a" + "[0, 1]" * 1001 + "}]", "a chain"),
        ("(" * 4 + "a" + ("+a" * 400 + ")") * 4, "a chain"),
        ("lambda a, b: " * 1001 + "0", "a chain"),
        ("(" + "a" + "+a" * 1001, "a chain"),
    ],
    ids=range(8),
)
def test_an_expression_past_a_limit_is_refused(value, cause):
    with pytest.raises(Unreadable, match=cause) as raised:
        outline(f"import a\nx = {value}\n")
    assert raised.value.line == 2


@pytest.mark.parametrize(
    "value",
    ["{" + "'k': f(a.b, size=(3, 4)), " * 2000 + "}", "a" + " + a" * 999, "(" * 200 + ")" * 200],
    ids=["table", "chain", "brackets"],
)
def test_a_long_expression_within_the_limits_is_taken(value):
    assert [piece.binds for piece in outline(f"x = {value}\n").pieces] == [["x"]]


def test_the_quick_proof_never_passes_what_the_full_check_refuses(monkeypatch):
    monkeypatch.setattr(limits, "MAX_CHAIN", 20)
    monkeypatch.setattr(limits, "MAX_NESTING", 10)
    tokens, rng, passed = ["a", "+", ",", ",", "(", ")", "[a]", "(a,a)", ".f"], random.Random(0), 0
    for _ in range(20_000):
        code = "".join(rng.choices(tokens, k=rng.randint(10, 40)))
        if len(code) > 20 and limits._is_shallow(code):
            limits._check_expression(Source("/m.py", code), code, 0, len(code))
            passed += 1
    assert passed > 100


@pytest.mark.parametrize(
    "string",
    ['"{a} {b!r:>4}"', '"{{a}} {b}"', '"{a["k"]}"', "\"{a['k']:{w}}\"", '"""{a}\n"{b}" """'],
)
def test_a_formatted_string_ends_at_its_own_last_quote(string):
    scanned = scan(f"x = f{string} + y  # {{")
    assert scanned.code == "x = f" + '"' * len(string) + " + y     "
    assert scanned.formatted == [(5, 5 + len(string))]
