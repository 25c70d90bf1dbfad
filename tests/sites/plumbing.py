"""Seeded programs that pass options around, and in the end compile what they find in them.

Calls that cannot touch a graph are put off until a site needs their result. These programs show
whether the result is then still the one that CPython gets.
"""

import random
import re
from textwrap import indent
from typing import NamedTuple

HEAD = """\
import copy, dataclasses, sys, types
def save(gm, example_inputs):
    gm.to_folder("engine")
    return gm
def shift(x, y):
    return x - y.sin()
def plain(x, y):
    return x.sin() - y
@dataclasses.dataclass
class Record:
    held: object
class Options:
    def __init__(self, held):
        self.held = held
    def use(self, held):
        self.held = held
    def chosen(self):
        return self.held
def same(value):
    return value
def make(held):
    return {make}
def put(options, held):
    {place} = held
def with_held(options, held):
    put(options, held)
    return options
def take(options):
    return {place}
"""


class Kind(NamedTuple):
    make: str
    place: str
    changes: tuple[str, ...] = ()
    reads: tuple[str, ...] = ()


KINDS = [
    Kind("dict(held={v})", "{o}['held']", ("{o}.update(held={v})",), ("{o}.get('held')",)),
    Kind("[{v}]", "{o}[-1]", ("{o}.append({v})",)),
    Kind("types.SimpleNamespace(held={v})", "{o}.held", ("setattr({o}, 'held', {v})",)),
    Kind("Record({v})", "{o}.held", (), ("getattr({o}, 'held')",)),
    Kind("Options({v})", "{o}.held", ("{o}.use({v})",), ("{o}.chosen()",)),
    Kind("dict(inner=Options({v}))", "{o}['inner'].held", ("{o}['inner'].use({v})",)),
]
# A site, with the value that makes it a finding, and one that does not.
SITES = [
    ("torch.compile(shift, backend={})", "save", "'eager'"),
    ("torch.compile({}, backend=save)", "shift", "plain"),
]


class Program(NamedTuple):
    text: str
    probe: str  # the same, but in place of compiling, it notes whether that would be a finding

    def is_finding(self):
        found = []
        for flag in (False, True):
            exec(self.probe, {"__name__": "builtins", "found": found, "FLAG": flag})
        return any(found)


def program(seed):
    rng = random.Random(seed)
    kind, (site, bad, good) = rng.choice(KINDS), rng.choice(SITES)

    def constant():
        return rng.choice([bad, good])

    def made():
        return rng.choice([kind.make, "make({v})"]).format(v=constant())

    def read():
        return rng.choice([kind.place, "take({o})", *kind.reads]).format(o=rng.choice("ab"))

    def step():
        forms = [f"{kind.place} = {{v}}", *kind.changes, "put({o}, {v})"] * 2
        forms += ["{o} = with_held({p}, {v})", "{o} = {p}", "{o} = same({p})", f"{{o}} = {made()}"]
        forms += ["{o} = copy.copy({p})", "{o} = copy.deepcopy({p})", *[f"c = {read()}"] * 2]
        value = rng.choice([constant(), constant(), "c", read()])
        line = rng.choice(forms).format(o=rng.choice("ab"), p=rng.choice("ab"), v=value)
        guard = rng.choice(["", "", "", "if flag:", "if not flag:", "for _ in range(2):"])
        return f"{guard} {line}".strip() + "\n"

    start = f"flag = FLAG\na = {made()}\nb = {made()}\nc = {constant()}\n"
    steps = "".join(step() for _ in range(rng.randint(1, 4)))
    body = rng.choice(LAYOUTS)(start, steps, f"SITE({rng.choice([read(), read(), 'c'])})\n")
    head = HEAD.format(make=kind.make.format(v="held"), place=kind.place.format(o="options"))
    text = re.sub(r"SITE\((.*)\)", site.format(r"\1"), body).replace("FLAG", "len(sys.argv) > 1")
    probe = re.sub(r"SITE\((.*)\)", rf"found.append(\1 is {bad})", body)
    return Program(f"import torch\n{head}{text}", head + probe)


def _function(name, body):
    return f"def {name}:\n{indent(body, '    ')}"


def script(start, steps, site):
    return start + steps + site


def function(start, steps, site):
    return _function("main()", start + steps + site) + "main()\n"


def helper(start, steps, site):
    main = _function("main()", f"{start}{steps}build(a, b, c)\n")
    return _function("build(a, b, c)", site) + main + "main()\n"


def methods(start, steps, site):
    parts = zip(("__init__", "prepare", "build"), (start, steps, site), strict=True)
    own = (_function(f"{n}(self)", re.sub(r"\b([abc]|flag)\b", r"self.\1", b)) for n, b in parts)
    run = "job = Job()\njob.prepare()\njob.build()\nJob().build()\n"
    return f"class Job:\n{indent(''.join(own), '    ')}{run}"


LAYOUTS = [script, function, helper, methods]
