"""Lower libcst's statements to our tree."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import libcst as cst

from fxlint.syntax import tree
from fxlint.syntax.lower_expressions import OPERATORS, ExpressionLowering
from fxlint.syntax.outline import Piece, parse_import

_IMPORT_TEXT = re.compile(r"(?:\([^)]*\)|\\\n|[^\n;(])*")
_BRACKETED = (
    cst.MatchAs,
    cst.MatchOr,
    cst.MatchClass,
    cst.MatchMapping,
    cst.MatchList,
    cst.MatchTuple,
)


class StatementLowering(ExpressionLowering):
    def __init__(self, piece: Piece, text: str, copies: Mapping[int, list[tree.Stmt]]) -> None:
        super().__init__(piece, text)
        self.copies = copies  # by the offset of the `pass` that stands for them

    def suite(self, node: cst.BaseSuite | cst.Module) -> list[tree.Stmt]:
        lowered: list[tree.Stmt] = []
        for line in node.body:
            for each in line.body if isinstance(line, cst.SimpleStatementLine) else [line]:
                lower = _STATEMENTS.get(type(each).__name__, StatementLowering.unknown)
                statement = lower(self, each, self.mark())
                lowered += self.copies.get(statement.start) or [statement]
                self.cursor = lowered[-1].end
        return lowered

    def clause(self, keyword: str, node: cst.Else | cst.Finally | None) -> list[tree.Stmt]:
        if node is None:
            return []
        self.take(keyword)
        return self.suite(node.body)

    def alias(self, node: cst.AsName | None) -> tree.Expr | None:
        return self.after("as", node.name) if node else None

    def decorators(self, nodes: Sequence[cst.Decorator]) -> list[tree.Expr]:
        return [self.after("@", each.decorator) for each in nodes]

    def heading(self, keyword: str, node: cst.FunctionDef | cst.ClassDef) -> tree.Name:
        self.take(keyword)
        name = self.identifier(node.name)
        if node.type_parameters:
            self.skip(node.type_parameters)
        return name

    def function(self, node: cst.FunctionDef, at: int) -> tree.Stmt:
        decorators = self.decorators(node.decorators)
        if node.asynchronous:
            self.take("async")
        name = self.heading("def", node)
        self.take("(")
        params = self.parameters(node.params)
        self.take(")")
        returns = self.after("->", node.returns.annotation) if node.returns else None
        body = self.suite(node.body)
        is_async = node.asynchronous is not None
        return tree.Function(*self.place(at), decorators, name, params, returns, body, is_async)

    def class_(self, node: cst.ClassDef, at: int) -> tree.Stmt:
        decorators = self.decorators(node.decorators)
        name = self.heading("class", node)
        if node.bases:
            self.take("(")
        bases, keywords = self.arguments([*node.bases, *node.keywords])
        if self.piece.kind == "class":  # the outline has its members
            return tree.Class(*self.place(at), decorators, name, bases, keywords, [])
        body = self.suite(node.body)
        return tree.Class(*self.place(at), decorators, name, bases, keywords, body)

    def assign(self, node: cst.Assign, at: int) -> tree.Stmt:
        targets = [self.expr(each.target) for each in node.targets]
        value = self.expr(node.value)
        return tree.Assign(*self.place(at), targets, None, value)

    def annotated(self, node: cst.AnnAssign, at: int) -> tree.Stmt:
        target = self.expr(node.target)
        annotation, value = self.expr(node.annotation.annotation), self.optional(node.value)
        return tree.Assign(*self.place(at), [target], annotation, value)

    def augmented(self, node: cst.AugAssign, at: int) -> tree.Stmt:
        target = self.expr(node.target)
        op = OPERATORS[type(node.operator).__name__.removesuffix("Assign")]
        value = self.after("=", node.value)
        return tree.AugAssign(*self.place(at), target, op, value)

    def expression(self, node: cst.Expr, at: int) -> tree.Stmt:
        value = self.expr(node.value)
        return tree.ExprStmt(*self.place(at), value)

    def return_(self, node: cst.Return, at: int) -> tree.Stmt:
        self.take("return")
        value = self.optional(node.value)
        return tree.Return(*self.place(at), value)

    def raise_(self, node: cst.Raise, at: int) -> tree.Stmt:
        self.take("raise")
        exception = self.optional(node.exc)
        cause = self.after("from", node.cause.item) if node.cause else None
        return tree.Raise(*self.place(at), exception, cause)

    def assert_(self, node: cst.Assert, at: int) -> tree.Stmt:
        test, message = self.after("assert", node.test), self.optional(node.msg)
        return tree.Assert(*self.place(at), test, message)

    def delete(self, node: cst.Del, at: int) -> tree.Stmt:
        target = self.after("del", node.target)
        return tree.Delete(*self.place(at), target)

    def jump(self, node: cst.Pass | cst.Break | cst.Continue, at: int) -> tree.Stmt:
        keyword: Any = type(node).__name__.lower()
        self.take(keyword)
        return tree.Jump(*self.place(at), keyword)

    def type_alias(self, node: cst.TypeAlias, at: int) -> tree.Stmt:
        self.take("type")
        self.skip(node)
        return tree.Jump(*self.place(at), "pass")  # its value is never evaluated

    def declare(self, node: cst.Global | cst.Nonlocal, at: int) -> tree.Stmt:
        keyword: Any = type(node).__name__.lower()
        self.take(keyword)
        names = [self.identifier(each.name).id for each in node.names]
        return tree.Declare(*self.place(at), keyword, names)

    def import_(self, node: cst.Import | cst.ImportFrom, at: int) -> tree.Stmt:
        start = self.take("from" if isinstance(node, cst.ImportFrom) else "import")
        match = _IMPORT_TEXT.match(self.piece.outline.code, self.piece.start + start)
        code = match[0].rstrip() if match else ""
        self.cursor = start + len(code)
        return tree.Import(*self.place(at), parse_import(code))

    def if_(self, node: cst.If, at: int, keyword: str = "if") -> tree.Stmt:
        test, body = self.after(keyword, node.test), self.suite(node.body)
        if isinstance(node.orelse, cst.If):
            orelse = [self.if_(node.orelse, self.mark(), "elif")]
        else:
            orelse = self.clause("else", node.orelse)
        return tree.If(*self.place(at), test, body, orelse)

    def for_(self, node: cst.For, at: int) -> tree.Stmt:
        if node.asynchronous:
            self.take("async")
        target, over = self.after("for", node.target), self.after("in", node.iter)
        body, orelse = self.suite(node.body), self.clause("else", node.orelse)
        return tree.For(*self.place(at), target, over, body, orelse)

    def while_(self, node: cst.While, at: int) -> tree.Stmt:
        test = self.after("while", node.test)
        body, orelse = self.suite(node.body), self.clause("else", node.orelse)
        return tree.While(*self.place(at), test, body, orelse)

    def with_(self, node: cst.With, at: int) -> tree.Stmt:
        if node.asynchronous:
            self.take("async")
        self.take("with")
        if isinstance(node.lpar, cst.LeftParen):
            self.take("(")
        items = []
        for item in node.items:
            inner = self.mark()
            manager, target = self.expr(item.item), self.alias(item.asname)
            items.append(tree.WithItem(*self.place(inner), manager, target))
        body = self.suite(node.body)
        return tree.With(*self.place(at), items, body)

    def try_(self, node: cst.Try, at: int) -> tree.Stmt:
        self.take("try")
        body, handlers = self.suite(node.body), []
        for handler in node.handlers:
            inner = self.mark()
            self.take("except")
            caught, target = self.optional(handler.type), self.alias(handler.name)
            handling = self.suite(handler.body)
            handlers.append(tree.Handler(*self.place(inner), caught, target, handling))
        orelse, final = self.clause("else", node.orelse), self.clause("finally", node.finalbody)
        return tree.Try(*self.place(at), body, handlers, orelse, final)

    def match(self, node: cst.Match, at: int) -> tree.Stmt:
        subject, cases = self.after("match", node.subject), []
        for case in node.cases:
            inner = self.mark()
            self.take("case")
            pattern = self.pattern(case.pattern)
            guard = self.after("if", case.guard) if case.guard else None
            body = self.suite(case.body)
            cases.append(tree.Case(*self.place(inner), pattern, guard, body))
        return tree.Match(*self.place(at), subject, cases)

    def pattern(self, node: cst.CSTNode) -> tree.Pattern:
        at = self.mark()
        kind: Any = "sequence"
        value = target = None
        keys: list[tree.Expr] = []
        parts: list[tree.Pattern] = []
        # The brackets around a value are the value's own.
        for _ in node.lpar if isinstance(node, _BRACKETED) else ():
            self.take("(")
        if isinstance(node, (cst.MatchValue, cst.MatchSingleton)):
            kind, value = "value", self.expr(node.value)
        elif isinstance(node, cst.MatchAs) and node.pattern and node.name:
            kind, parts, target = "or", [self.pattern(node.pattern)], self.after("as", node.name)
        elif isinstance(node, (cst.MatchAs, cst.MatchStar)):
            kind = "any" if isinstance(node, cst.MatchAs) else "rest"
            target = self.optional(node.name)
            if not target:
                self.take("_")
        elif isinstance(node, cst.MatchOr):
            kind, parts = "or", [self.pattern(each.pattern) for each in node.patterns]
        elif isinstance(node, cst.MatchClass):
            kind, value = "class", self.expr(node.cls)
            self.take("(")
            parts = [self.pattern(each.value) for each in node.patterns]
            for keyword in node.kwds:
                keys.append(self.identifier(keyword.key))
                parts.append(self.pattern(keyword.pattern))
            self.take(")")
        elif isinstance(node, cst.MatchMapping):
            self.take("{")
            for element in node.elements:
                keys.append(self.expr(element.key))
                parts.append(self.pattern(element.pattern))
            kind, target = "mapping", self.optional(node.rest)
            self.take("}")
        elif isinstance(node, (cst.MatchList, cst.MatchTuple)):
            bracketed = getattr(node, "lbracket", None)
            if bracketed:
                self.take("[")
            parts = [self.pattern(getattr(each, "value", each)) for each in node.patterns]
            if bracketed:
                self.take("]")
        for _ in node.rpar if isinstance(node, _BRACKETED) else ():
            self.take(")")
        return tree.Pattern(*self.place(at), kind, value, keys, parts, target)


_STATEMENTS: dict[str, Callable[[StatementLowering, Any, int], tree.Stmt]] = {
    "FunctionDef": StatementLowering.function,
    "ClassDef": StatementLowering.class_,
    "Assign": StatementLowering.assign,
    "AnnAssign": StatementLowering.annotated,
    "AugAssign": StatementLowering.augmented,
    "Expr": StatementLowering.expression,
    "Return": StatementLowering.return_,
    "Raise": StatementLowering.raise_,
    "Assert": StatementLowering.assert_,
    "Del": StatementLowering.delete,
    **dict.fromkeys(("Pass", "Break", "Continue"), StatementLowering.jump),
    "TypeAlias": StatementLowering.type_alias,
    **dict.fromkeys(("Global", "Nonlocal"), StatementLowering.declare),
    **dict.fromkeys(("Import", "ImportFrom"), StatementLowering.import_),
    "If": StatementLowering.if_,
    "For": StatementLowering.for_,
    "While": StatementLowering.while_,
    "With": StatementLowering.with_,
    **dict.fromkeys(("Try", "TryStar"), StatementLowering.try_),
    "Match": StatementLowering.match,
}
