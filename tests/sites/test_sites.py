"""Every way into Dynamo, and every kind of backend, gives the right compile site."""

from dataclasses import replace
from textwrap import dedent

import pytest

from fxlint.dynamo.predictor import Predictor
from fxlint.dynamo.target import find_target
from fxlint.names.modules import Loader
from fxlint.names.resolve import Resolver
from fxlint.rules.base import Options
from fxlint.rules.project import Project, check_project
from fxlint.settings.backends import declared_backends
from fxlint.sites.words import Words

PRELUDE = """
import functools
import torch
from lib import Net, Sub, f, mine
"""
LIBRARY = """
import torch

def f(x, y):
    return x + y.sin()

def mine(gm, example_inputs, verbose=False):
    print(gm)
    return gm

class Net(torch.nn.Module):
    def forward(self, x, y):
        return x + y.sin()

    def step(self, x, y):
        return x + y.sin()

class Sub(Net):
    pass
"""
MINE = {("f", "mine", "exposed")}
NET = {("Net.forward", "mine", "exposed")}


def survey(root, files, min_risk="low", **settings):
    for name, text in ({"lib.py": LIBRARY} | files).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(dedent(text))

    def mentioning(words):
        texts = {str(path): path.read_text() for path in root.rglob("*.py")}
        held = {path: frozenset(w for w in words if w in text) for path, text in texts.items()}
        return {path: found for path, found in held.items() if found}

    resolver = Resolver(Loader([root, root / "src"]))
    project = Project(str(root), mentioning, published=declared_backends([root]), **settings)
    result = check_project(project, Predictor(resolver), Options(min_risk=min_risk))
    result = replace(result, sites=tuple(site for site in result.sites if site.subject))
    for site in result.sites:
        module = resolver.loader.file(site.subject.path)
        assert find_target(resolver, module, site.subject.name)
    return result


def brief(result):
    return {(s.subject.name, s.backend, s.exposure) for s in result.sites if s.subject}


ONE_FILE = [
    ("torch.compile(f)", {("f", "inductor", "builtin")}),
    ("torch.compile(f, backend=mine)", MINE),
    ("torch.compile(model=f, backend=mine)", MINE),
    ("torch.compile(backend=mine)(f)", MINE),
    ("torch.compiler.compile(f, backend=mine)", MINE),
    ("torch._dynamo.optimize(mine)(f)", MINE),
    ("torch._dynamo.optimize_assert(backend=mine)(f)", MINE),
    ("torch._dynamo.explain(f)(a, b)", {("f", "explain", "builtin")}),
    ("import torch as t\nt.compile(f, backend=mine)", MINE),
    ("from torch import compile as jit\njit(f, backend=mine)", MINE),
    ("from torch._dynamo import optimize\noptimize(mine)(f)", MINE),
    ("jit = torch.compile\ndef go():\n  return jit(f, backend=mine)", MINE),
    ("jit = functools.partial(torch.compile, backend=mine)\njit(f)", MINE),
    ("def go():\n  from torch import compile\n  compile(f, backend=mine)", MINE),
    ("options = dict(backend=mine)\ntorch.compile(f, **options)", MINE),
    ("torch.compile(functools.partial(f, y=1), backend=mine)", MINE),
    ("torch.compile(f, backend=mine, disable=True)", set()),
    ("@torch.compile\ndef g(x): return x", {("g", "inductor", "builtin")}),
    ("@torch.compile(backend=mine)\n@other\ndef g(x): return x", {("g", "mine", "exposed")}),
    (
        "def go():\n  @torch.compile(backend=mine)\n  def g(x): return x",
        {("go.g", "mine", "exposed")},
    ),
    ("torch.compile(lambda x: x, backend=mine)", {("<lambda:5:15>", "mine", "exposed")}),
    (
        "class A:\n  @torch.compile(backend=mine)\n  def m(self, x): return x",
        {("A.m", "mine", "exposed")},
    ),
    ("torch.compile(Net(), backend=mine)", NET),
    ("torch.compile(torch.no_grad()(f), backend=mine)", MINE),
    (
        "@torch.compile(backend=mine)\nclass A(torch.nn.Module):\n  def forward(self, x): return x",
        {("A.forward", "mine", "exposed")},
    ),
    ("torch.compile(Sub().to('cpu').eval(), backend=mine)", NET),
    ("torch.compile(Net.from_pretrained('a'), backend=mine)", NET),
    ("net = Net()\nnet.compile(backend=mine)", NET),
    ("net = Net()\nnet.forward = torch.compile(net.forward, backend=mine)", NET),
    ("torch.compile(Net().step, backend=mine)", {("Net.step", "mine", "exposed")}),
    ("def build():\n  return Net()\ntorch.compile(build(), backend=mine)", NET),
    ("def go(net: Net):\n  return torch.compile(net, backend=mine)", NET),
    (
        "class T:\n  def __init__(self):\n    self.model = Net()\n"
        "  def fit(self):\n    torch.compile(self.model, backend=mine)",
        NET,
    ),
    (
        "class T:\n  def setup(self):\n    self.model = Net()\n"
        "  def fit(self):\n    self.model.compile(backend=mine)",
        NET,
    ),
    (
        "class T(torch.nn.Module):\n  def __init__(self, n):\n"
        "    self.blocks = torch.nn.ModuleList([Net() for _ in range(n)])\n"
        "for block in T(n).blocks:\n  block.compile(backend=mine)",
        NET,
    ),
    (
        "import re\nre.compile('a')\nmodel.compile(optimizer='adam')\ncompile('1', '', 'eval')",
        set(),
    ),
    ("torch.compile(f, backend='aot_eager')", {("f", "aot_eager", "builtin")}),
    ("torch.compile(f, backend='openxla')", {("f", "openxla", "safe")}),
    ("torch.compile(f, backend='acme')", {("f", "acme", "exposed")}),
    ("import acme\ntorch.compile(f, backend=acme.go)", {("f", "acme.go", "exposed")}),
    ("def go(backend):\n  torch.compile(f, backend=backend)", {("f", "backend", "unknown")}),
    ("def go(backend=mine):\n  torch.compile(f, backend=backend)", MINE),
    ("torch.compile(f, backend=lambda gm, _: gm)", {("f", "lambda", "contained")}),
    ("torch.compile(f, backend=functools.partial(mine, verbose=True))", MINE),
    ("def make():\n  return mine\ntorch.compile(f, backend=make())", MINE),
    (
        "class B:\n  def __call__(self, gm, _): return gm\ntorch.compile(f, backend=B())",
        {("f", "B", "contained")},
    ),
    (
        "class B:\n  def go(self, gm, _): return gm\ntorch.compile(f, backend=B().go)",
        {("f", "go", "contained")},
    ),
    (
        "from torch._dynamo.backends.common import aot_autograd\n"
        "torch.compile(f, backend=aot_autograd(fw_compiler=mine))",
        {("f", "aot_autograd(mine)", "exposed")},
    ),
    (
        "from fxlint.runtime import declared_order\ntorch.compile(f, backend=declared_order(mine))",
        {("f", "declared_order(mine)", "safe")},
    ),
    (
        "for b in ['eager', mine]:\n  torch.compile(f, backend=b)",
        {("f", "eager", "builtin"), *MINE},
    ),
    (
        "ALL = {'a': 'eager', 'b': mine}\ndef go(key):\n  torch.compile(f, backend=ALL[key])",
        {("f", "eager", "builtin"), *MINE},
    ),
    (
        "import pytest\n@pytest.mark.parametrize('b', ['eager', mine])\n"
        "def test_it(b):\n  torch.compile(f, backend=b)",
        {("f", "eager", "builtin"), *MINE},
    ),
    ("torch.compiler.set_default_backend(mine)\ntorch.compile(f)", MINE),
    ("torch.compiler.set_default_backend(mine)\ndef go():\n  torch.compile(f)", MINE),
    (
        "g = torch.compile(f)\nwith torch.compiler.set_stance(force_backend=mine):\n  g(a, b)",
        {("f", "inductor", "builtin"), *MINE},
    ),
    ("def go(n):\n  torch.compile(f, backend=mine)\n  go(n)\n  go(n)", MINE),
    ("def broken():\n  torch.compile(f) $\ntorch.compile(f, backend=mine)", MINE),
    (
        "".join(f"if a{i}:\n  b = [b, b]\n" for i in range(40)) + "torch.compile(f, backend=mine)",
        MINE,
    ),
]


@pytest.mark.parametrize(("code", "expected"), ONE_FILE, ids=range(len(ONE_FILE)))
def test_sites_in_one_file(tmp_path, code, expected):
    assert brief(survey(tmp_path, {"run.py": PRELUDE + code})) == expected
    exposed = {site for site in brief(survey(tmp_path, {}, "medium")) if site[2] == "exposed"}
    assert exposed == {site for site in expected if site[2] == "exposed"}


HELPER = PRELUDE + "def fast(fn):\n  return torch.compile(fn, backend=mine)\n"
NAMED = {("f", "acme", "exposed")}
BY_NAME = PRELUDE + "torch.compile(f, backend='acme')"
PROJECTS = {
    "helper": ({"util.py": HELPER, "run.py": "import lib, util\nutil.fast(lib.f)"}, MINE),
    "decorator": (
        {"util.py": HELPER, "run.py": "from util import fast\n@fast\ndef g(x): return x"},
        {("g", "mine", "exposed")},
    ),
    "decorator with options": (
        {
            "util.py": PRELUDE + "def fast(n):\n  return lambda g: torch.compile(g, backend=mine)",
            "run.py": "from util import fast\n@fast(1)\ndef g(x): return x",
        },
        {("g", "mine", "exposed")},
    ),
    "wrapper that compiles when called": (
        {
            "util.py": PRELUDE + "def lazy(fn):\n  def call(*a):\n"
            "    return torch.compile(fn, backend=mine)(*a)\n  return call",
            "run.py": "from util import lazy\n@lazy\ndef g(x): return x",
        },
        {("g", "mine", "exposed")},
    ),
    "helpers in a row, re-exported under src": (
        {
            "src/pkg/__init__.py": "from .api import prepare as ready",
            "src/pkg/util.py": HELPER,
            "src/pkg/api.py": "from .util import fast\ndef prepare(m):\n  return fast(m.eval())",
            "run.py": "import lib, pkg\ndef main():\n  pkg.ready(lib.Net())",
        },
        NET,
    ),
    "class that compiles its argument": (
        {
            "util.py": PRELUDE + "class Trainer:\n  def __init__(self, model):\n"
            "    self.model = model\n  def fit(self):\n    self._prepare()\n"
            "  def _prepare(self):\n    self.model = torch.compile(self.model, backend=mine)",
            "run.py": "import lib\nfrom util import Trainer\nTrainer(lib.Net()).fit()",
        },
        NET,
    ),
    "subclass of a class that compiles its argument": (
        {
            "util.py": PRELUDE + "class Base:\n  def load(self, fn):\n"
            "    self.fn = torch.compile(fn, backend=mine)\nclass Fancy(Base):\n  pass",
            "run.py": "import lib\nfrom util import Fancy\nFancy().load(lib.f)",
        },
        MINE,
    ),
    "base class that compiles itself": (
        {
            "util.py": PRELUDE + "class Base(torch.nn.Module):\n  def __init__(self):\n"
            "    self.compile(backend=mine)",
            "run.py": "from util import Base\nclass Mine(Base):\n  def forward(self, x): return x",
        },
        {("Mine.forward", "mine", "exposed")},
    ),
    "backend passed by the caller": (
        {
            "util.py": PRELUDE + "def go(backend):\n  return torch.compile(f, backend=backend)",
            "run.py": "import lib, util\nutil.go(lib.mine)",
        },
        MINE,
    ),
    "partial in another file": (
        {
            "util.py": PRELUDE + "fast = functools.partial(torch.compile, backend=mine)",
            "run.py": "from lib import f\nfrom util import *\nfast(f)",
        },
        MINE,
    ),
    "import cycle": (
        {"a.py": "from b import g, h\n" + HELPER, "b.py": "from a import *\nfast(g)\nfast(f)"},
        MINE,
    ),
    "another function of the helper's name": (
        {"util.py": HELPER, "run.py": "import lib\ndef fast(fn): return fn\nfast(lib.f)"},
        set(),
    ),
    "registered": (
        {
            "plugin.py": "from torch._dynamo import register_backend\n"
            "@register_backend\ndef acme(gm, inputs): return save(gm)",
            "run.py": BY_NAME,
        },
        NAMED,
    ),
    "registered by a function": (
        {
            "plugin.py": PRELUDE + "NAME = 'acme'\ndef install():\n"
            "  torch._dynamo.register_backend(name=NAME, compiler_fn=mine)",
            "run.py": BY_NAME,
        },
        NAMED,
    ),
    "default set on import": (
        {
            "plugin.py": PRELUDE + "torch.compiler.set_default_backend(mine)",
            "run.py": PRELUDE + "import plugin\ntorch.compile(f)",
            "other.py": PRELUDE + "torch.compile(Net())",
        },
        {*MINE, ("Net.forward", "inductor", "builtin")},
    ),
    "entry point in pyproject.toml": (
        {
            "pyproject.toml": '[project.entry-points."torch_dynamo_backends"]\nacme = "lib:mine"\n',
            "run.py": BY_NAME,
        },
        NAMED,
    ),
    "entry point in setup.cfg": (
        {
            "setup.cfg": "[options.entry_points]\ntorch_dynamo_backends =\n    acme = lib:mine\n",
            "run.py": BY_NAME,
        },
        NAMED,
    ),
    "entry point in setup.py": (
        {
            "setup.py": "setup(entry_points={'torch_dynamo_backends': ['acme = lib:mine']})",
            "run.py": BY_NAME,
        },
        NAMED,
    ),
}


@pytest.mark.parametrize("min_risk", ["low", "medium"])
@pytest.mark.parametrize("name", PROJECTS)
def test_sites_across_files(tmp_path, name, min_risk):
    files, expected = PROJECTS[name]
    found = brief(survey(tmp_path, files, min_risk))
    assert {site for site in expected if min_risk == "low" or site[2] == "exposed"} <= found
    assert found <= expected


@pytest.mark.parametrize("listed", ["mine", "lib.mine", "acme"])
def test_a_backend_listed_as_safe(tmp_path, listed):
    code = (
        PRELUDE + "torch._dynamo.register_backend(mine, 'acme')\ntorch.compile(f, backend='acme')"
    )
    result = survey(tmp_path, {"run.py": code}, safe_backends=(listed,))
    assert brief(result) == {("f", "acme", "safe")}


def test_a_site_knows_the_instance(tmp_path):
    code = PRELUDE + "torch.compile(Sub(), backend=mine, dynamic=True)"
    (site,) = survey(tmp_path, {"run.py": code}).sites
    assert (site.owner.name, site.receiver.kind, site.dynamic) == ("Sub", "call", True)


def test_a_published_backend_is_read_without_a_compile_site(tmp_path):
    files = {
        "pyproject.toml": '[project.entry-points.torch_dynamo_backends]\nacme = "acme:go"\n',
        "acme.py": "def go(gm, inputs):\n  print(inputs[0].shape)\n  return gm",
    }
    (finding,) = survey(tmp_path, files).findings
    assert (finding.code, finding.line, finding.risk) == ("FXL102", 2, "medium")


def test_a_survey_depends_on_the_files_that_it_followed(tmp_path):
    result = survey(tmp_path, {"run.py": PRELUDE + "torch.compile(f)", "unrelated.py": "x = 1"})
    assert str(tmp_path / "lib.py") in result.depends
    assert str(tmp_path / "unrelated.py") not in result.depends


def test_a_subclass_that_never_calls_a_compiling_method_is_not_opened(tmp_path):
    files = {
        "base.py": """
            import torch

            class Base(torch.nn.Module):
                def compiled(self, backend):
                    return torch.compile(self, backend=backend)
        """,
        "idle.py": "from base import Base\n\nclass Idle(Base):\n    pass\n",
        "run.py": """
            from base import Base
            from lib import mine

            class Net(Base):
                def forward(self, a, b):
                    return b @ a

            Net().compiled(mine)
        """,
    }
    asked = []

    def memo(key, compute):
        asked.append(key)
        return compute()

    survey(tmp_path, files, memo=memo)
    assert any("run.py" in key for key in asked)
    assert not any("idle.py" in key for key in asked)


def test_a_backend_that_a_module_makes_up_is_chosen_at_run_time(tmp_path):
    files = {
        "platforms.py": "def __getattr__(name):\n  return detect(name)",
        "run.py": PRELUDE + "from platforms import current\ntorch.compile(f, backend=current.best)",
    }
    assert [site.exposure for site in survey(tmp_path, files).sites] == ["unknown"]


@pytest.mark.parametrize("mark", ["mark_dynamic", "maybe_mark_dynamic", "decorators.mark_unbacked"])
def test_a_size_is_marked_dynamic_by_a_helper(tmp_path, mark):
    source = f"""
def prepare(x):
    torch._dynamo.{mark}(x, 0)

x = torch.rand(4, 3)
prepare(x)
torch.compile(f, backend=mine)(x, torch.rand(3))
"""
    (site,) = survey(tmp_path, {"run.py": PRELUDE + source}).sites
    assert "mark_dynamic" in repr(site.circumstances)


def test_another_librarys_mark_starts_no_run(tmp_path):
    path = tmp_path / "loop.py"
    path.write_text("import torch._dynamo\ndef step():\n    xm.mark_step()\n")
    assert not Words(Resolver(Loader([tmp_path]))).may_be_in(path.read_text())
