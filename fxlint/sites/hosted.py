"""Make a compile site of a call that a row of `frameworks` describes."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fxlint.consumers.data import is_module
from fxlint.consumers.outside import Outside, constant
from fxlint.consumers.search import contents
from fxlint.evaluator.calls import Call, Native
from fxlint.evaluator.choices import options_of
from fxlint.evaluator.classes import Class
from fxlint.evaluator.instances import Instance
from fxlint.evaluator.values import NONE, Const, Ext, Value
from fxlint.sites import exports
from fxlint.sites.compiling import compile_model
from fxlint.sites.frameworks import (
    EXPORT_MODEL,
    FRAMEWORKS,
    LOAD_MODEL,
    MODEL_PACKAGES,
    WORDS,
    Framework,
)

if TYPE_CHECKING:
    from fxlint.evaluator.machine import Machine
    from fxlint.sites.host import SiteFinder

_BLOCKS = {each.name: each for each in FRAMEWORKS if each.compiles == "blocks"}
_HOLDERS = frozenset(each.model for each in FRAMEWORKS if each.compiles == "holder")


def call(host: SiteFinder, row: Framework, given: Call) -> Value:
    result = Outside(node=given.node, made=given)
    settings = _settings(host.ev, row, given)
    if settings is None:
        return result
    if row.compiles == "argument":
        compiled = compile_model(host, given.get(0, row.model), settings)
        return result if row.name[0].isupper() else compiled
    if row.compiles == "decorated":
        if given.args:
            return compile_model(host, given.args[0], settings)
        return Native(lambda inner: compile_model(host, inner.get(0), settings))
    if row.compiles == "holder":
        result.facts["compiles"] = settings
    for name in row.methods:
        result.facts[f".{name}"] = Native(lambda inner: _prepare(host, inner, settings))
    return result


def _prepare(host: SiteFinder, given: Call, settings: Call) -> Value:
    """Of several arguments, the first and any other model are compiled, and all are returned."""
    found = [
        compile_model(host, each, settings)
        if not number or is_module(each.forced(host.ev))
        else each
        for number, each in enumerate(given.args)
    ]
    return found[0] if len(found) == 1 else host.ev.sequence("tuple", found)


def _settings(ev: Machine, row: Framework, given: Call) -> Call | None:
    """The keywords of `torch.compile` that a call comes to; None if it compiles nothing."""
    keywords = dict(given.keywords)
    if row.settings_in:
        holder = ev.narrow(given.get(*row.settings_in))
        made = getattr(holder, "made", None) or getattr(holder.forced(ev), "made", None)
        keywords |= (made.keywords if made else {}) | getattr(holder, "stores", {})

    def is_on(name: str, wanted: object) -> bool:
        value = keywords.get(name, NONE).forced(ev)
        if wanted is not None:
            return constant(ev, value) == wanted
        return not isinstance(value, Const) or value.value not in (None, False, "no", "NO")

    if row.only_with and not any(is_on(*each) for each in row.only_with.items()):
        return None
    if row.keywords is not None:
        keywords = {new: keywords[old] for old, new in row.keywords.items() if old in keywords}
    if row.backend_enum and (name := _member_name(ev, row, keywords.get("backend", NONE))):
        if name == "no":
            return None
        keywords["backend"] = Const(name)
    return Call(given.node, [], keywords | {key: Const(value) for key, value in row.fixed.items()})


def _member_name(ev: Machine, row: Framework, value: Value) -> str:
    """The backend that a member of the framework's enum, or a member's name, stands for."""
    dotted = getattr(value, "imported", "") or (value.name if isinstance(value, Ext) else "")
    _, is_member, name = dotted.partition(f".{row.backend_enum}.")
    found = name if is_member else constant(ev, value)
    return found.lower() if isinstance(found, str) else ""


def holds_settings(value: Value) -> bool:
    """Whether it was made with keywords that would have a framework compile."""
    if not isinstance(value, Outside) or value.made is None:
        return False
    return "compiles" in value.facts or any(name in WORDS for name in value.made.keywords)


def given_settings(host: SiteFinder, model: Value, name: str, value: Value) -> None:
    """A model is given something under a name, which may be the settings to compile it with."""
    settings = getattr(value, "facts", {}).get("compiles") if name in _HOLDERS else None
    if settings:
        compile_model(host, model, settings)


def model_method(host: SiteFinder, model: Value, name: str) -> Value | None:
    row = _BLOCKS.get(name)
    return row and Native(lambda given: _compile_blocks(host, row, model, given))


def base_method(host: SiteFinder, holder: Value, name: str) -> Value | None:
    """What a model, or its class, inherits from a framework whose source is not read."""
    cls = holder.cls if isinstance(holder, Instance) else holder
    if name not in (LOAD_MODEL, EXPORT_MODEL) or not isinstance(cls, Class):
        return None
    packages = {base.name.partition(".")[0] for base in cls.order if isinstance(base, Ext)}
    if packages.isdisjoint(MODEL_PACKAGES):
        return None
    if name == LOAD_MODEL:
        return Native(lambda given: host.loaded_model(cls, given))

    def export(given: Call) -> Value:
        examples = given.get(1, "input_sample", Outside())
        return exports.enter(host, given.with_args([holder, examples]), is_onnx=True)

    return Native(export)


def _compile_blocks(host: SiteFinder, row: Framework, model: Value, given: Call) -> Value:
    ev, blocks = host.ev, list[Value]()
    for _, each in options_of(model.forced(ev)):
        if isinstance(each, Instance) and (listed := each.cls.member(ev, row.model)):
            names = [str(constant(ev, name)) for name in contents([listed.forced(ev)])]
            found = (ev.load_global(each.cls.module, name).forced(ev) for name in names)
            blocks += [host.loaded_model(cls, given) for cls in found if isinstance(cls, Class)]
    for block in blocks or [Outside(name=row.model, parent=(model, ""))]:
        compile_model(host, block, given)
    return NONE
