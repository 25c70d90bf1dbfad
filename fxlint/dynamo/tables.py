"""What we know of torch and of Python's library, as far as it bears on a graph's inputs."""

from __future__ import annotations

import os
from functools import cache


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


@cache
def _signatures() -> dict[str, str]:
    with open(os.path.join(os.path.dirname(__file__), "signatures.txt"), encoding="utf-8") as file:
        return dict(line.split() for line in file if not line.startswith("#"))


@cache
def signature(name: str) -> str | None:
    """What an operator's positions take; signatures.txt explains the letters."""
    return _signatures().get(name.replace("torch.nn.functional.", "F.").removeprefix("torch."))


@cache
def tensor_keywords() -> frozenset[str]:
    """The keywords under which some operator takes a tensor."""
    return frozenset(_signatures()["="].split(","))


@cache
def is_operator(name: str) -> bool:
    """Whether a function or method is known to do no more than compute."""
    is_custom = name == "torch.op" or name.startswith(("torch.ops.", "torch._C._nn."))
    return is_custom or signature(name) is not None


@cache
def is_tensor_member(name: str) -> bool:
    return f"Tensor.{name}" in _signatures()


# Members of a tensor that lists, dicts, strings, modules or configurations often have too.
AMBIGUOUS_MEMBERS = _words(
    "to cuda cpu half float double bfloat16 type device dtype training split values items index "
    "count sort copy get size dim data name names apply mean std norm min max sum sample mode "
    "requires_grad_ register_hook resize real imag add update shape_ log align_to softmax"
)

# Reading these places a tensor, but adds no operation, so the tensor can still be dropped.
METADATA_ATTRIBUTES = {
    "shape": "number",
    "ndim": "number",
    **dict.fromkeys(_words("dtype device layout grad grad_fn names itemsize"), "object"),
    **dict.fromkeys(
        _words(
            "requires_grad is_cuda is_cpu is_meta is_mps is_xpu is_sparse is_quantized is_nested "
            "is_leaf is_mkldnn"
        ),
        "number",
    ),
}
METADATA_METHODS = _words(
    "size stride dim ndimension numel nelement element_size is_contiguous is_floating_point "
    "is_complex get_device storage_offset"
)
METADATA_FUNCTIONS = _words("torch.numel torch.is_floating_point torch.is_complex")
TENSOR_ATTRIBUTES = _words("T mT H mH data real imag values indices")

BOOLEAN_RESULTS = _words(
    "bool eq ne lt le gt ge isnan isinf isfinite isclose isin any all logical_and logical_or "
    "logical_not logical_xor"
)
INTEGER_RESULTS = _words("long int arange argmax argmin argsort randint randperm searchsorted")
FLOATING_RESULTS = _words(
    "float double half bfloat16 rand randn linspace sin cos exp log sqrt rsqrt tanh sigmoid "
    "softmax log_softmax mean norm std var linear layer_norm gelu silu cross_entropy mse_loss"
)
# These give the elements of their first argument, so a mask stays one.
REARRANGING = _words(
    "view reshape flatten squeeze unsqueeze expand expand_as repeat transpose permute t clone "
    "contiguous detach cpu cuda flip tril triu"
)
HALF_PRECISION = _words("half float16 bfloat16 autocast")
SHAPE_KEEPING = _words(
    "to type_as float half long int bool cpu cuda contiguous clone detach ones_like zeros_like"
)
TUPLE_RESULTS = _words(
    "chunk split unbind tensor_split meshgrid broadcast_tensors topk sort max min var_mean "
    "std_mean svd qr eigh eig slogdet lstsq"
)

LOGGING_METHODS = _words("debug info warning warn error critical exception warning_once log")

WRAPPING_DECORATORS = _words("no_grad enable_grad inference_mode autocast set_grad_enabled")
COMPILERS = _words("torch.compile torch.compiler.compile torch.jit.script")

# Functions that Dynamo answers itself while it traces.
CONSTANT_FUNCTIONS: dict[str, object] = {
    **dict.fromkeys(
        _words(
            "torch.compiler.is_compiling torch._dynamo.is_compiling torch._utils.is_compiling "
            "torch.compiler.is_dynamo_compiling torch._dynamo.external_utils.is_compiling"
        ),
        True,
    ),
    **dict.fromkeys(
        _words(
            "torch.jit.is_scripting torch.jit.is_tracing torch.onnx.is_in_onnx_export "
            "torch.compiler.is_exporting torch._C._get_tracing_state "
            "torch.overrides.has_torch_function torch.overrides.has_torch_function_unary "
            "torch.overrides.has_torch_function_variadic"
        ),
        False,
    ),
}
CONSTANTS: dict[str, object] = {
    "torch.pi": 3.141592653589793,
    "torch.inf": float("inf"),
    "torch.version.hip": None,
}

# Top-level torch functions that put nothing in the graph.
QUERY_PREFIXES = ("is_", "get_", "set_", "are_", "_check", "_assert", "use_")
QUERY_FUNCTIONS = _words(
    "finfo iinfo device Size dtype no_grad enable_grad inference_mode autocast promote_types "
    "can_cast broadcast_shapes typename"
)
OPERATOR_NAMESPACES = (
    "torch.nn.functional.", "torch.linalg.", "torch.fft.", "torch.special.", "torch.ops.",
    "torch.Tensor.", "torch._C._nn.", "torch.functional.",
)  # fmt: skip
# These are traced through, and meet their arguments in order.
IN_ORDER = (
    "torch.nn.functional.triplet_margin_with_distance_loss",
    "torch.distributions.",
    "torch.nn.init.",
)
# What Dynamo traces with no effect on the inputs, though the table of breaks does not have it.
TRACED = _words("torch._dynamo._trace_wrapped_higher_order_op.TransformGetItemToIndex")
# `f(function, *args)` places the arguments in order, then traces `function(*args)`.
CHECKPOINTS = _words("torch.utils.checkpoint.checkpoint")
# `f(function)` gives a function that does the same.
TRANSFORMS = _words("torch.vmap torch.func.vmap functorch.vmap")
# Library modules whose functions Dynamo folds or traces, with no effect on the inputs.
HARMLESS_PACKAGES = _words(
    "builtins math operator itertools functools collections typing typing_extensions abc enum "
    "contextlib dataclasses inspect re os sys types numbers string importlib packaging copy"
)

TENSOR_CLASSES = _words(
    "torch.Tensor torch.FloatTensor torch.LongTensor torch.BoolTensor torch.IntTensor "
    "torch.DoubleTensor torch.HalfTensor torch.ByteTensor torch._tensor.Tensor"
)
PARAMETER_CLASSES = _words("torch.nn.Parameter torch.nn.parameter.Parameter torch.nn.Buffer")
# Methods of nn.Module that hand back the module.
CHAINING_METHODS = _words("to cuda cpu half float double bfloat16 eval train requires_grad_ apply")
REGISTERING_METHODS = _words("register_buffer register_parameter add_module register_module")
MODULE_MEMBERS = _words(
    "modules named_modules children named_children named_parameters named_buffers state_dict "
    "get_submodule _modules _parameters _buffers"
)
# What torch's own layers keep of their arguments, and the stand-ins do not.
LAYER_SETTINGS = _words(
    "in_features out_features in_channels out_channels kernel_size stride padding dilation groups "
    "output_padding padding_mode num_embeddings embedding_dim padding_idx max_norm norm_type eps "
    "scale_grad_by_freq sparse normalized_shape num_features num_groups num_channels momentum "
    "affine elementwise_affine track_running_stats inplace embed_dim num_heads head_dim dropout "
    "hidden_size input_size num_layers bidirectional scale_factor mode size reduction ignore_index"
)
# Bases that add nothing to a class.
EMPTY_BASES = _words("torch.autograd.Function torch.autograd.function.Function")
