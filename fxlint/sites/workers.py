"""Threads, processes, pools and timers. What one is given to run is taken to run at once."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from fxlint.consumers.outside import Outside
from fxlint.evaluator.calls import Call, Native
from fxlint.evaluator.iteration import spread
from fxlint.evaluator.mappings import Map
from fxlint.evaluator.values import NONE, Ext, Value

if TYPE_CHECKING:
    from fxlint.evaluator.machine import Machine

_PACKAGES = (
    "threading.",
    "multiprocessing.",
    "concurrent.",
    "asyncio.",
    "timeit.",
    "atexit.",
    "torch.multiprocessing.",
)


def call(ev: Machine, name: str, given: Call) -> Value | None:
    """None for any other function."""
    handler = _HANDLERS.get(name.rpartition(".")[2]) if name.startswith(_PACKAGES) else None
    return handler(ev, given) if handler else None


def _run(ev: Machine, target: Value, leading: list[Value], rest: Value, given: Call) -> Value:
    args, more = spread(ev, rest.forced(ev), given.node) if rest is not NONE else ([], False)
    named = given.keywords.get("kwargs", NONE).forced(ev)
    keywords = {str(k): v for k, v in named.held(ev).items()} if isinstance(named, Map) else {}
    return ev.call(target, Call(given.node, [*leading, *args], keywords, more))


def _thread(ev: Machine, given: Call) -> Value:
    if (target := given.get(1, "target")) is not NONE:
        _run(ev, target, [], given.get(3, "args"), given)
    return Outside()


def _spawn(ev: Machine, given: Call) -> Value:
    _run(ev, given.get(0, "fn"), [Outside(name="rank")], given.get(1, "args"), given)
    return Outside()


def _first_on_rest(ev: Machine, given: Call) -> Value:
    return ev.call(given.get(0), given.with_args(given.args[1:]))


def _timer(ev: Machine, given: Call) -> Value:
    ev.call(given.get(0, "stmt"), Call(given.node, []))
    return Outside()


def _submit(ev: Machine, given: Call) -> Value:
    result, future = _first_on_rest(ev, given), Outside()
    future.facts[".result"] = Native(lambda _: result)
    return future


def _pool(ev: Machine, given: Call) -> Value:
    pool = Outside(node=given.node)
    pool.facts[".submit"] = Native(partial(_submit, ev))
    pool.facts[".map"] = Native(
        lambda call: ev.call(Ext("builtins.map"), call.with_args(call.args, {}))
    )
    return pool


def _awaited(ev: Machine, given: Call) -> Value:
    """The evaluator runs a coroutine when it is made, so this is given its result."""
    return given.get(0)


_HANDLERS: dict[str, Callable[[Machine, Call], Value]] = {
    **dict.fromkeys(["Thread", "Process"], _thread),
    **dict.fromkeys(["spawn", "start_processes"], _spawn),
    **dict.fromkeys(["ThreadPoolExecutor", "ProcessPoolExecutor", "Pool", "ThreadPool"], _pool),
    **dict.fromkeys(["run", "create_task", "ensure_future", "wait_for"], _awaited),
    **dict.fromkeys(["to_thread", "register"], _first_on_rest),
    **dict.fromkeys(["timeit", "repeat"], _timer),
    "gather": lambda ev, given: ev.sequence("list", given.args),
}
