"""Cut a program down for as long as it stays interesting."""

from __future__ import annotations

import ast
import builtins
import copy
import symtable
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from benchmarks.accuracy.generator import Program

Edit = Callable[[], object]
REMOVABLE = ("elts", "args", "keywords", "decorator_list", "ifs", "values")


def shrink(program: Program, interesting: Callable[[Program], bool]) -> Program:
    """Apply edits greedily until none of them gives a shorter program that is still interesting."""
    tree = ast.parse(program.source)
    best, shrunk = render(tree, program.name), True
    while shrunk:
        position, shrunk = 0, False
        while True:
            trial = copy.deepcopy(tree)
            options = list(edits(trial, program.name))
            if position >= len(options):
                break
            options[position]()
            candidate = render(trial, program.name)
            shorter = len(candidate.source) < len(best.source)
            if shorter and is_closed(candidate.source) and interesting(candidate):
                tree, best, shrunk = trial, candidate, True
            else:
                position += 1
    return best


def render(tree: ast.Module, name: str) -> Program:
    *definitions, examples = tree.body
    imports = [ast.unparse(n) for n in definitions if isinstance(n, ast.Import | ast.ImportFrom)]
    others = [ast.unparse(n) for n in definitions if not isinstance(n, ast.Import | ast.ImportFrom)]
    entry = f'EXAMPLES = {{\n    "{name}": {ast.unparse(example_of(examples))},\n}}\n'
    return Program(name, "\n\n\n".join(["\n".join(imports), *others, entry]))


def example_of(examples: ast.stmt) -> ast.Lambda:
    return next(node for node in ast.walk(examples) if isinstance(node, ast.Lambda))


def is_closed(source: str) -> bool:
    """It compiles and names nothing undefined, even in a branch that the example does not take."""

    def global_reads(table: symtable.SymbolTable) -> Iterator[str]:
        yield from (s.get_name() for s in table.get_symbols() if s.is_global())
        for child in table.get_children():
            yield from global_reads(child)

    try:
        module = symtable.symtable(source, "<program>", "exec")
    except SyntaxError:
        return False
    defined = {s.get_name() for s in module.get_symbols() if s.is_assigned() or s.is_imported()}
    return set(global_reads(module)) <= defined | set(vars(builtins)) | {"__class__"}


def edits(tree: ast.Module, name: str) -> Iterator[Edit]:
    """Every way to make the tree smaller, the boldest first."""
    *definitions, examples = tree.body
    nodes = [node for definition in reversed(definitions) for node in ast.walk(definition)]
    for node in nodes:
        yield from statement_edits(node)
    for index in reversed(range(len(definitions))):
        yield partial(tree.body.pop, index)
    # Without its test, a while loop might never end.
    tests = {id(node.test) for node in nodes if isinstance(node, ast.While)}
    for node in nodes:
        if id(node) not in tests:
            yield from expression_edits(node, tests)
    yield from parameter_edits(tree, name, example_of(examples))


def statement_edits(node: ast.AST) -> Iterator[Edit]:
    def splice(block: list[ast.stmt], where: slice, lines: list[ast.stmt], required: bool) -> None:
        block[where] = lines
        if required and not block:
            block.append(ast.Pass())

    for field in ("body", "orelse", "finalbody"):
        block = getattr(node, field, None)
        if not isinstance(block, list):
            continue
        for index, line in reversed(list(enumerate(block))):
            # A function keeps its return, and a while loop the step of its counter.
            keeper = ast.FunctionDef if isinstance(line, ast.Return) else ast.While
            if isinstance(node, keeper) and line is block[-1]:
                continue
            if isinstance(node, ast.FunctionDef) and isinstance(line, ast.Assign | ast.Return):
                yield partial(splice, block, slice(index, None), [ast.Return(line.value)], True)
            replacements: list[list[ast.stmt]] = [[]]
            if isinstance(line, ast.If | ast.For | ast.While | ast.With | ast.Try):
                replacements += filter(None, [line.body, getattr(line, "orelse", [])])
            for lines in replacements:
                yield partial(splice, block, slice(index, index + 1), lines, field != "orelse")


def expression_edits(node: ast.AST, protected: set[int]) -> Iterator[Edit]:
    if isinstance(node, ast.arg) and node.annotation:
        yield partial(setattr, node, "annotation", None)
        return
    for field, value in ast.iter_fields(node):
        if isinstance(value, ast.expr) and field != "func" and id(value) not in protected:
            yield from (partial(setattr, node, field, part) for part in parts(value))
        elif isinstance(value, list):
            for index, item in enumerate(value):
                yield from (partial(value.__setitem__, index, part) for part in parts(item))
                if field in REMOVABLE and not isinstance(node, ast.arguments | ast.Dict):
                    yield partial(value.pop, index)


def parts(node: object) -> Iterator[ast.expr]:
    """The smaller expressions that could stand in for this one."""
    if not isinstance(node, ast.expr) or isinstance(node, ast.JoinedStr | ast.FormattedValue):
        return
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.keyword):
            yield child.value
        elif isinstance(node, ast.Call) and child is node.func:
            yield from parts(child)
        elif isinstance(child, ast.List | ast.Tuple):
            yield from child.elts
        elif isinstance(child, ast.expr) and not isinstance(child, ast.Slice):
            yield child


def parameter_edits(tree: ast.Module, entry: str, example: ast.Lambda) -> Iterator[Edit]:
    """Remove a parameter together with the arguments that are passed for it."""
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
    classes = [(f"{n.name}.", n.body) for n in tree.body if isinstance(n, ast.ClassDef)]
    for path, block in [("", tree.body), *classes]:
        for function in (node for node in block if isinstance(node, ast.FunctionDef)):
            callers: list[list[Any]]
            if path + function.name == entry:
                callers = [[example.body]]
            elif function.name == "forward":
                # Which attribute holds the module is not tracked, so try each callee in turn.
                callees = dict.fromkeys(ast.unparse(call.func) for call in calls)
                groups = (name for name in callees if name.startswith(("self.", "super(")))
                callers = [[c for c in calls if ast.unparse(c.func) == name] for name in groups]
            else:
                names = (function.name, f"self.{function.name}")
                callers = [[call for call in calls if ast.unparse(call.func) in names]]
            read = {node.id for node in ast.walk(function) if isinstance(node, ast.Name)}
            for parameter in function.args.args:
                if parameter.arg not in read | {"self", "ctx"}:
                    for group in callers:
                        yield partial(remove_parameter, function.args, parameter, group)


def remove_parameter(signature: ast.arguments, parameter: ast.arg, callers: list[Any]) -> None:
    index = signature.args.index(parameter)
    position = index - (signature.args[0].arg == "self")
    if (from_end := index - len(signature.args)) >= -len(signature.defaults):
        del signature.defaults[from_end]
    del signature.args[index]
    for caller in callers:
        if isinstance(caller, ast.Call):
            del caller.args[position : position + 1]
            caller.keywords = [k for k in caller.keywords if k.arg != parameter.arg]
            continue
        *_, positional, keywords = caller.elts
        del positional.elts[position : position + 1]
        for index in [i for i, key in enumerate(keywords.keys) if key.value == parameter.arg]:
            del keywords.keys[index], keywords.values[index]
