"""The compile sites that other libraries make. This is the one place that names them.

To add one, add a row to FRAMEWORKS, after reading the library's source.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal, NamedTuple


class Framework(NamedTuple):
    package: str
    name: str  # of a class, function or decorator of the package, or of a method of its models
    # What is compiled: an argument of the call; the arguments of the result's `method`; the class
    # that is decorated; the model that the result is given to; or the blocks that a model repeats.
    compiles: Literal["argument", "method", "decorated", "holder", "blocks"]
    model: str = "model"  # the argument's keyword; it may also come first
    methods: tuple[str, ...] = ()
    # The keywords that stand for those of `torch.compile`; None if it takes those themselves.
    keywords: Mapping[str, str] | None = None
    settings_in: tuple[int | None, str] | None = None  # an argument whose own keywords count too
    fixed: Mapping[str, object] = {}  # keywords of `torch.compile` that it always passes
    # It compiles only if one of these keywords is given, with this value or, for None, any.
    only_with: Mapping[str, object] = {}
    backend_enum: str = ""  # an enum of its own, whose members' names stand for backends


_TRAINER = {"torch_compile_backend": "backend", "torch_compile_mode": "mode"}
_ACCELERATE = {name: name for name in ("backend", "mode", "fullgraph", "dynamic", "options")}
FRAMEWORKS = (
    *(
        Framework(
            "transformers",
            name,
            "argument",
            keywords=_TRAINER,
            settings_in=(1, "args"),
            only_with=dict.fromkeys(["torch_compile", *_TRAINER]),
        )
        for name in ("Trainer", "Seq2SeqTrainer")
    ),
    Framework("transformers", "CompileConfig", "holder", model="compile_config"),
    Framework(
        "accelerate",
        "Accelerator",
        "method",
        methods=("prepare", "prepare_model"),
        keywords={"dynamo_backend": "backend", **_ACCELERATE},
        settings_in=(None, "dynamo_plugin"),
        only_with={"dynamo_backend": None, "backend": None},
        backend_enum="DynamoBackend",
    ),
    Framework("accelerate", "compile_regions", "argument", model="module"),
    Framework("diffusers", "compile_repeated_blocks", "blocks", model="_repeated_blocks"),
    Framework(
        "vllm",
        "support_torch_compile",
        "decorated",
        keywords={},
        fixed={"backend": "vllm", "fullgraph": True},
    ),
    Framework(
        "torch_tensorrt",
        "compile",
        "argument",
        model="module",
        keywords={},
        fixed={"backend": "torch_tensorrt"},
        only_with={"ir": "torch_compile"},
    ),
)
# Code that makes one of them compile has one of these words, or the word "compile".
WORDS = (
    *("torch_compile", "torch_compile_backend", "torch_compile_mode", "CompileConfig"),
    *("dynamo_backend", "dynamo_plugin", "compile_regions", "compile_repeated_blocks"),
    "support_torch_compile",
)
# A model whose base is of one of these packages has a class method that loads it, and a method
# `(file_path, input_sample, **keywords)` that calls `torch.onnx.export`.
MODEL_PACKAGES = ("lightning", "pytorch_lightning")
LOAD_MODEL, EXPORT_MODEL = "load_from_checkpoint", "to_onnx"
# Backends that their makers keep in step with torch: by name, or by package.
WELL_KNOWN = frozenset(
    {"onnxrt", "tvm", "openxla", "openxla_eval", "tensorrt", "torch_tensorrt", "openvino", "ipex"}
    | {"hidet", "hpu_backend", "migraphx", "zentorch", "torch_xla", "vllm"}
)
_BY_NAME = {(each.package, each.name): each for each in FRAMEWORKS}


def framework(dotted: str) -> Framework | None:
    """The row for a name, from whichever module of its package it is imported."""
    return _BY_NAME.get((dotted.partition(".")[0], dotted.rpartition(".")[2]))
