"""See the calls that a running program makes to the functions in question.

This module is imported by every Python that a `--run` command starts, so it loads torch only
after the program has.
"""

from __future__ import annotations

import collections
import contextlib
import itertools
import json
import os
import sys
import threading
from collections.abc import Callable, Iterator
from types import FrameType
from typing import TYPE_CHECKING, Any

from .targets import Target

if TYPE_CHECKING:
    from .calls import Call

# The key of a compiled call to some other function, which may have inlined a target.
OUTER = -1
_KINDS_OF_CALL = 6
_OUTER_CALLS = 16
_CALLS_LOOKED_AT = 2000
_WAYS_INTO_DYNAMO = ("optimize", "optimize_assert")


class Watcher:
    """Hands `keep` the first call of each kind, before it runs; `keep` must copy or save it."""

    def __init__(self, targets: list[Target], keep: Callable[[int, Call], None]) -> None:
        self.targets = targets
        self.keep = keep
        self.places: dict[tuple[str, int], list[Target]] = {}
        for target in targets:
            for place in target.places:
                self.places.setdefault(place, []).append(target)
        self.names = {*(name for name, _ in self.places), *_WAYS_INTO_DYNAMO}
        self.kinds: dict[int, set[Any]] = collections.defaultdict(set)
        self.counts: dict[int, int] = collections.Counter()
        self.set_frame_hook: Callable[[Any], Any] | None = None

    def start(self) -> None:
        threading.setprofile(self._profile)
        sys.setprofile(self._profile)

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        self.start()
        try:
            yield
        finally:
            sys.setprofile(None)
            threading.setprofile(None)

    def _profile(self, frame: FrameType, event: str, arg: Any) -> None:
        if event != "call" or frame.f_code.co_name not in self.names:
            return
        # Inside a compiled call, Dynamo would compile any Python function that we called.
        hook = self.set_frame_hook
        compiling = hook(None) if hook else None
        try:
            if not compiling:
                self._look(frame)
        except Exception:  # the program must run as if it were not watched
            pass
        finally:
            if hook:
                hook(compiling)

    def _look(self, frame: FrameType) -> None:
        code = frame.f_code
        if frame.f_globals.get("__name__", "").startswith("torch."):
            self._look_in_torch(frame)
        for target in self.places.get((code.co_name, code.co_firstlineno), ()):
            if target.has_code(code) and "torch" in sys.modules and self._wanted(target.key):
                from .calls import Call

                self._offer(target.key, Call.entering(frame))

    def _look_in_torch(self, frame: FrameType) -> None:
        if self.set_frame_hook is None and frame.f_code.co_name not in _WAYS_INTO_DYNAMO:
            return
        from .. import private
        from .calls import Call

        if self.set_frame_hook is None:
            self.expect_dynamo()
        entry = private.compiled_call(frame)
        if entry:
            call = Call.of(*entry)
            keys = [t.key for t in self.targets if t.undecorated(call.function)] or [OUTER]
            for key in filter(self._wanted, keys):
                self._offer(key, call)

    def expect_dynamo(self) -> None:
        from .. import private

        private.never_compile(Watcher._profile.__code__)
        self.names.update(private.ENTRY_NAMES)
        self.set_frame_hook = private.set_frame_hook

    def _wanted(self, key: int) -> bool:
        self.counts[key] += 1
        limit = _OUTER_CALLS if key == OUTER else _KINDS_OF_CALL
        return len(self.kinds[key]) < limit and self.counts[key] <= _CALLS_LOOKED_AT

    def _offer(self, key: int, call: Call) -> None:
        kind = getattr(call.function, "__code__", None), call.outline()
        if kind not in self.kinds[key]:
            self.kinds[key].add(kind)
            self.keep(key, call)


def harvest(folder: str) -> None:
    """For the rest of this process, save calls into the folder that `fxlint --run` prepared."""
    with open(os.path.join(folder, "targets.json"), encoding="utf-8") as file:
        targets = [Target(*each) for each in json.load(file)]
    numbers = itertools.count()

    def keep(key: int, call: Call) -> None:
        from .guard import in_words
        from .packing import save

        stem = os.path.join(folder, f"{key}_{os.getpid()}_{next(numbers):04}")
        try:
            save(call, f"{stem}.call")
        except Exception as error:
            with open(f"{stem}.error", "w", encoding="utf-8") as file:
                file.write(in_words(error, place=False))

    Watcher([target for target in targets if _parses(target)], keep).start()


def _parses(target: Target) -> bool:
    try:
        return bool(target.places)
    except (SyntaxError, ValueError, OSError):
        return False
