"""The same program with other space between its tokens."""

import ast
import io
import tokenize

_NO_TEXT = (tokenize.INDENT, tokenize.DEDENT, tokenize.NL, tokenize.COMMENT, tokenize.ENDMARKER)


def respaced(text, layout):
    """Layouts: airy `f ( a = 1 )`, tight `f(a=1)`, exploded with a commented line for each item."""
    lines, out, depth, strings, last = text.split("\n"), [], 0, 0, None
    for token in tokenize.generate_tokens(io.StringIO(text).readline):
        kind = tokenize.tok_name[token.type]
        if token.type == tokenize.NEWLINE:
            out, last = [*out, "\n"], None
        elif token.type not in _NO_TEXT:
            if last is None:
                out.append(lines[token.start[0] - 1][: token.start[1]])
            elif not strings:
                out.append(_gap(last, token, layout, depth))
            # From Python 3.12 on an f-string has tokens of its own, and it is copied whole.
            if kind.endswith("STRING_START") and not strings:
                opened = token.start
            strings += kind.endswith("STRING_START") - kind.endswith("STRING_END")
            if not strings:
                whole = kind.endswith("STRING_END")
                out.append(_between(lines, opened, token.end) if whole else token.string)
                depth += (token.string in ("(", "[", "{")) - (token.string in (")", "]", "}"))
            last = token
    result = "".join(out)
    assert ast.dump(ast.parse(result)) == ast.dump(ast.parse(text))
    return result


def _between(lines, start, end):
    text = "\n".join([*lines[start[0] - 1 : end[0] - 1], lines[end[0] - 1][: end[1]]])
    return text[start[1] :]


def _gap(before, after, layout, depth):
    a, b = before.string, after.string
    if layout == "exploded" and depth and (a in ("(", "[", "{", ",") or b in (")", "]", "}")):
        return "  # None, Tensor)\n    "
    if layout == "airy" and "." not in (a, b) and a != "@":
        return " "
    if layout == "tight" and (before.type == tokenize.OP) != (after.type == tokenize.OP):
        return " " * (before.type == tokenize.NUMBER and b == ".")
    return " " * (before.end != after.start)
