import ast
from pathlib import Path

import pytest

from fxlint.syntax import parse, tree
from fxlint.syntax.outline import Outline
from fxlint.syntax.source import Source, Unreadable

ROOT = Path(__file__).parents[2]
COMPARED = ("Call", "Attribute", "Subscript", "BinOp", "Compare", "IfExp", "Return", "Dict")

EVERY_FORM = '''
@first(1)
async def f(a, /, b: int = (1), *c, d, e=lambda i, *, f=2: i if f else -f, **g) -> "x":
    """A # in a string, and ( a bracket."""
    global G
    import a.b as c, d  # in a comment: f(x) [
    from . import (e,
        f as g)
    i, (n, *rest) = [j for j in a if j in b for k in (j)], {**a, "(": b[1:2, ::3, ...]}
    a.b[i] += (yield) - -await c
    x: int
    assert not a is not None and (b or c) < d <= e, f"{a!r:>{b.c()}} #{{ {d['k']}" "z" f'{e=}'
    del a[0], b
    while (n := f(*a, k=1, **b)):
        continue
    else:
        raise E from None
    async with (a as b, c):
        for i in {1, 2}: break
    try:
        yield from {k: v for k, v in (i for i in a)}
    except (A, B) as error:
        pass
    finally:
        class C(B, metaclass=M): y = a.b(c)(d)[e]
    match a.b:
        case 1 | None | K.V: return a.one()
        case [x, *_] | {"k": C(y, z=2) as w} if w.ok(): return a.two()
        case _: return a \\
            .three()
'''


def lowered(text):
    outline = Outline(Source("/sample.py", text))
    pieces = [piece for piece in outline.walk() if not piece.parent or piece.parent.kind == "class"]
    return list(tree.walk(*(node for piece in pieces for node in piece.statements)))


def places(text):
    nodes = [node for node in lowered(text) if type(node).__name__ in COMPARED]
    return sorted((type(n).__name__, n.span.line, n.span.column - 1, n.text) for n in nodes)


@pytest.mark.parametrize("name", ["fxlint/dynamo/replay.py", "fxlint/evaluator/stand_ins/nn.txt"])
def test_positions_agree_with_python(name):
    text = (ROOT / name).read_text()
    inside_strings = {
        id(inner)
        for node in ast.walk(ast.parse(text))
        if isinstance(node, ast.JoinedStr)
        for inner in ast.walk(node)
    }
    lines = text.split("\n")
    expected = {
        (type(node).__name__, node.lineno, node.col_offset)
        for node in ast.walk(ast.parse(text))
        if type(node).__name__ in COMPARED and id(node) not in inside_strings
        if 'f"' not in lines[node.lineno - 1]
    }
    assert len(expected) > 200
    assert expected <= {place[:3] for place in places(text)}


def test_every_form_is_known_and_placed():
    nodes = lowered(EVERY_FORM)
    assert not [node for node in nodes if isinstance(node, tree.Unknown)]
    assert all(
        node.text == node.id for node in nodes if isinstance(node, tree.Name) and node.id[0] != "<"
    )
    calls = [node.text for node in nodes if isinstance(node, tree.Call)]
    assert calls == [
        "first(1)",
        "b.c()",
        "f(*a, k=1, **b)",
        "a.b(c)(d)",
        "a.b(c)",
        "a.one()",
        "w.ok()",
        "a.two()",
        "a \\\n            .three()",
    ]


def test_columns_count_code_points():
    assert places('x = "🙂é" + f(y)\n')[1] == ("Call", 1, 11, "f(y)")


def test_syntax_newer_than_the_running_python():
    text = (
        'type A[T] = list[T]\ndef f[T: int](x: T):\n    return f"{x["("]}", g(x)\ndef h(): pass\n'
    )
    assert [piece.name for piece in Outline(Source("/sample.py", text)).pieces] == ["", "f", "h"]
    assert ("Call", 3, 24, "g(x)") in places(text)


def test_a_form_that_libcst_rejects_costs_one_function():
    text = "def bad():\n    (a): int = 1\n\ndef good():\n    return 1\n"
    bad, good = Outline(Source("/sample.py", text)).pieces
    with pytest.raises(Unreadable, match="`bad`"):
        _ = bad.function
    assert good.function.name.span.line == 4


def test_a_copied_function_is_parsed_once_and_has_its_own_places(monkeypatch):
    text = EVERY_FORM.replace("\\\n", "")
    first = lowered(text)
    given, real = [], parse.cst.parse_module
    monkeypatch.setattr(parse.cst, "parse_module", lambda code: given.append(code) or real(code))
    second = lowered("\n\n" + text)
    assert sum(map(len, given)) < len(text) / 10
    assert [(type(n), n.text, n.span.line + 2) for n in first] == [
        (type(n), n.text, n.span.line) for n in second
    ]
    assert set(first).isdisjoint(second)


def test_repeated_statements_are_copied_to_their_own_places(monkeypatch):
    repeated = (
        "    @decorate('a statement that is long enough to be worth copying')\n"
        "    def inner(): return f'{x!r:>4}'  # a comment\n"
        "    try:\n        first = 'another that is long enough to be worth copying'\n"
        "    except Error:\n        pass\n"
        "    (a).b = 'two statements on a line that is long enough to be copied'; import c\n"
    )
    text = f"def one(x):\n{repeated}\n@table([1, 2])\ndef other(x, y):\n    y = 1\n{repeated}"
    one, other = Outline(Source("m.py", text)).pieces

    def shape(nodes):
        return [(type(n), n.piece, n.start, n.end) for n in tree.walk(*nodes)]

    given, real = [], parse.cst.parse_module
    assert one.statements
    monkeypatch.setattr(parse.cst, "parse_module", lambda code: given.append(code) or real(code))
    assert shape(other.statements) == shape(parse._parse(other))
    assert "worth copying" not in given[0]


def test_a_repeated_signature_and_a_nested_statement_are_copied_too(monkeypatch):
    header = "def twin(self, first: Optional[int] = None, *rest) -> tuple[int, ...]:\n"
    shared = "        shared = first.repeated(  # a comment\n            1)\n\n        del rest\n"
    text = f"{header}    if a:\n{shared}@new\n{header}    while b:\n{shared}    else:\n        c\n"
    one, other = Outline(Source("m.py", text)).pieces
    given, real = [], parse.cst.parse_module
    assert one.statements
    monkeypatch.setattr(parse.cst, "parse_module", lambda code: given.append(code) or real(code))
    copied, fresh = (list(tree.walk(*each)) for each in (other.statements, parse._parse(other)))
    assert [(type(n), n.span) for n in copied] == [(type(n), n.span) for n in fresh]
    assert given[0] == "@new\ndef f():\n    while b:\n        pass\n    else:\n        c\n"
