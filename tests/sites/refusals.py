"""Seeded programs that choose a function and a backend, and refuse some of the combinations."""

import itertools
import random
from textwrap import indent
from typing import NamedTuple

from tests.sites.plumbing import HEAD

_TESTS = ["a", "b", "not a", "not b", "a and b", "a or b", "a and not b"]
_TESTS += ["mode == 'x'", "mode == 'y'", "mode != 'x'", "mode == 'y' and a"]
_CHOICES = ["fn = shift", "fn = plain", "backend = save", "backend = 'eager'"]
_REFUSALS = ["raise ValueError(mode)", "raise SystemExit", "sys.exit(1)"]
_LAYOUTS = [
    "def main(a, b, mode):\n{steps}    SITE\n",
    "def main(a, b, mode):\n{steps}    with memoryview(b''):\n        SITE\n",
    "def build(fn, backend):\n    SITE\ndef main(a, b, mode):\n{steps}    build(fn, backend)\n",
]


class Program(NamedTuple):
    text: str
    probe: str  # the same, but in place of compiling, it notes what would be compiled

    def outcomes(self):
        """For the calls that get to the site: whether it reorders, and whether that is exposed."""
        names = {"__name__": "builtins", "found": []}
        exec(self.probe, names)
        for given in itertools.product((False, True), (False, True), "xyz"):
            try:
                names["main"](*given)
            except (ValueError, AssertionError, SystemExit):
                continue
        return set(names["found"])


def program(seed):
    rng = random.Random(seed)

    def block(depth):
        kind = rng.random()
        if kind < 0.35 and depth:
            return f"{rng.choice(_CHOICES)}\n"
        if kind < 0.55 and depth:
            return f"{rng.choice(['pass', *_CHOICES])}\n{rng.choice(_REFUSALS)}\n"
        if depth == 2:
            return f"{rng.choice(_CHOICES)}\n"
        if kind > 0.8 and not depth:  # one that fails on all of its branch is not believed
            return f"assert {rng.choice(_TESTS)}\n"
        heads = [f"if {rng.choice(_TESTS)}", f"elif {rng.choice(_TESTS)}", "else"]
        kept = heads[:1] + [each for each in heads[1:] if rng.random() < 0.5]
        return "".join(f"{head}:\n{indent(block(depth + 1), '    ')}" for head in kept)

    steps = f"{rng.choice(_CHOICES[:2])}\n{rng.choice(_CHOICES[2:])}\n"
    steps += "".join(block(0) for _ in range(rng.randint(2, 3)))
    body = rng.choice(_LAYOUTS).format(steps=indent(steps, "    "))
    head = HEAD.format(make="held", place="options")
    text = body.replace("SITE", "torch.compile(fn, backend=backend)")
    probe = body.replace("SITE", "found.append((fn is shift, backend is save))")
    return Program(f"import torch\n{head}{text}", head + probe)
