"""The vocabulary of generated programs. Each `$` hole is filled with a random expression:

$T a 3x3 tensor          $X one that is a plain name    $A a $T, a weight or a view
$V a vector of three     $B anything that broadcasts    $M a boolean 3x3 tensor
$I three indices         $N a Python number             $S a list or tuple of tensors
$C a Python condition    $O an optional tensor          $F a flag
$K a small count         $R a reduction's name          $L a named list or tuple
$D a named dict
"""


def table(text: str) -> list[str]:
    """Entries are separated by line breaks or by a semicolon."""
    return [entry.strip() for line in text.strip().splitlines() for entry in line.split(";")]


OPERATORS = table("""
    $A + $B; $A + $A; $A - $B; $A * $B; $A * $A; $B * $A; $B - $A; $A / $B; $A @ $A; -$A
    $A * $N; $N * $A; $A ** 2; 1 - $A; $A + $A * $B; $A * $B + $A; ($A - $B) / $B; $A * $M
    $A @ $A.T; $A @ $A.transpose(-2, -1) * $N; $A % 2; $A[$I]; $A[:, $I]; $A // 2
""")
TORCH_CALLS = table("""
    torch.add($A, $B); torch.add($A, $A, alpha=2); torch.mul($A, $B); torch.sub($A, other=$A)
    torch.matmul($A, $A); torch.mm($A, $A); torch.maximum($A, $A); torch.atan2($A, $A)
    torch.minimum(other=$A, input=$A); torch.where($M, $A, $A); torch.where($M, $A, 0.0)
    torch.addcmul($A, $A, $A, value=0.5); torch.addmm($A, $A, $A); torch.lerp($A, $A, 0.3)
    torch.lerp($A, weight=$A, end=$A); torch.clamp($A, min=$A, max=$A); torch.tanh($A)
    torch.sigmoid($A); torch.softmax($A, dim=-1); torch.einsum("ij,jk->ik", $A, $A) * 2
    torch.einsum("ij,ij->ij", [$A, $A]) + 1; torch.stack($S).sum(0); torch.stack($S, dim=0).mean(0)
    torch.cat($S, dim=-1)[:, :3] * 2; torch.cat(tensors=$S)[-3:].clone(); torch.zeros_like($A)
    torch.ones_like($A) * $B; torch.index_select($A, 0, $I); torch.outer($V, $V); torch.tril($A)
    torch.gather($A, 1, $I.expand(3, 3)); torch.linalg.cross($A, $A); torch.roll($A, 1, dims=0)
    torch.special.expit($A); torch.ops.aten.add($A, $A); torch.max($A, $A)
    torch.sort($A, dim=-1).values; torch._foreach_add([$T, $T], [$T, $T])[0]
""")
FUNCTIONAL_CALLS = table("""
    F.relu($A); F.gelu($A); F.silu($A); F.softmax($A, dim=-1); F.normalize($A, dim=-1)
    F.linear($A, $A); F.linear($A, $A, $V); F.linear($A, bias=$V, weight=$A); F.linear($A, $A, $O)
    F.layer_norm($A, (3,), $V, $V); F.layer_norm($A, $X.shape[-1:], weight=$V); F.embedding($I, $A)
    F.mse_loss($A, $A, reduction="none"); F.l1_loss(target=$A, input=$A, reduction="none")
    F.smooth_l1_loss($A, $A, reduction=$R) * $A; F.cross_entropy($A, $I) + $A
    F.binary_cross_entropy_with_logits($A, $A, reduction="none"); F.dropout($T, 0.1, training=$F)
    F.scaled_dot_product_attention($A, $A, $A); F.cosine_similarity($A, $A) * $A
    F.scaled_dot_product_attention($A, $A, $A, attn_mask=$M); F.pad($A, (1, 0))[:, :3] + $B
    F.conv1d($A[None], $A[..., None], $V)[0] * 2; F.kl_div($A, $A, reduction="none")
    F.batch_norm($A, None, None, $V, $V, training=True); nn.functional.leaky_relu($A, 0.2)
""")
METHOD_CALLS = table("""
    $A.sin(); $A.relu(); $A.abs(); $A.sigmoid(); $A.softmax(-1); $A.clone(); $A.clamp(min=0)
    $A.add($B); $A.mul($B); $A.sub($A, alpha=2); $A.matmul($A); $A.lerp($A, $A); $A.pow(2)
    $A.addcmul($A, $A); $A.addmm(mat2=$A, mat1=$A); $A.clamp($A, $A); $A.where($M, $A)
    $A.masked_fill($M, 0.0); $A.masked_fill(~$M, -1e4); $A.index_select(0, $I); $A.flip(0)
    $A.index_add(0, $I, $A); $A.cumsum(dim=0); $M.float(); $M.to($X.dtype); $T.detach()
    $T.float(); $T.contiguous(); $T.to($X.dtype); $T.to($X.device); $T.type_as($A); $T.to($X)
    $T.to(device=$X.device, dtype=$X.dtype); $A.clone().add_($A); $A.abs().mul_($B).add_($A)
""")
FROM_METADATA = table("""
    torch.zeros($X.shape); torch.ones($X.size(0), 3, device=$X.device); $X.new_zeros(3, 3)
    torch.eye(3, dtype=$X.dtype); torch.full($X.size(), 0.5); $X.new_ones($X.shape)
    $A / $X.shape[-1]; $A * $X.size(-1) ** -0.5; $A / math.sqrt($X.size(1)); $A / len($X)
    $A.reshape($X.shape) + $B; $A.view_as($X) * $B; $V.expand_as($X) + $B; $A / $X.numel()
    $A.clamp(min=torch.finfo($X.dtype).eps); $A + torch.arange($X.shape[0])
""")
PYTHON_CALLS = table("""
    abs($A); pow($A, 2); sum($S); sum($S, $T); sum($S) / 2; sum($L) / len($L); $L[0]; $L[-1]
    operator.add($A, $A); operator.mul($A, $B); functools.reduce(torch.add, $S); next(iter($L))
    functools.reduce(operator.mul, $S, $T); functools.partial(torch.add, $A)($A); list($S)[0]
    functools.partial(torch.mul, other=$A)($A); getattr($A, "cos")(); torch.add(*[$A, $A])
    torch.sub($A, **{"other": $A}); sum($D.values()); $D.get("absent", $T); ($T, $T)[1]
    $T if $C else $T; $T if $F else $T; sum(map(torch.sin, $S)); {"a": $T, "b": $T}["b"]
""")
TENSORS = {
    tuple(OPERATORS): 30,
    tuple(TORCH_CALLS): 18,
    tuple(FUNCTIONAL_CALLS): 10,
    tuple(METHOD_CALLS): 18,
    tuple(FROM_METADATA): 6,
    tuple(PYTHON_CALLS): 9,
}

VIEWS = table("""
    $X.T; $X.t(); $X.transpose(0, 1); $X.mT; $X.view(3, 3); $X.reshape(-1, 3); $X[:, :3]
    $X[..., :]; $X.permute(1, 0); $X.unsqueeze(0).squeeze(0); $X[None][0]; $X.data
""")
VECTORS = table("""
    $A[0]; $A[:, -1]; $A.sum(0); $A.mean(dim=-1); torch.diagonal($A); $A.max(dim=1).values
    torch.sum($A, dim=1); $A @ $V; $A.norm(dim=-1); $A[$K]; torch.max($A, 0)[0]
""")
BROADCASTS = table("""
    $V; $V; $V[:, None]; $V.unsqueeze(-1); $A.mean(); $A.sum(-1, keepdim=True); $A[:1]; $A[0, 0]
""")
MASKS = table("""
    $A > 0; $A > $B; $A < $A; $A >= $A; $A == $A; $A != 0; 0 < $A; ~$M; $M & $M; $M | $M
    torch.gt($A, $A); $A.le($A); torch.logical_and($M, $M); torch.isfinite($A); $A.bool()
""")
INDICES = table("$A.argmax(-1); torch.argmin($A, dim=0); $I.flip(0); torch.arange(3); 2 - $I")
NUMBERS = table("0.5; 2; 1e-3; 2.0; $X.shape[0]; $X.size(-1); $X.ndim; max($N, 1); 1 - $N; $K + 1")
SEQUENCES = table("""
    [$T, $T]; [$T, $T]; [$T, $T, $T]; ($T, $T); ($T, $T); ($T, $T, $T); $L; $L; $L; [*$L, $T]
    [$T] + list($L); ($T, *$L); $L[::-1]; $L[1:]; list(reversed($L)); tuple($S); [$T] * 2
    list($D.values())
""")
CONDITIONS = table("""
    $F; $F; $F; not $F; $O is None; $O is not None; $O is not None; $X is not None; $K > 1
    $R == "mean"; $R != "none"; $R in ("sum", "mean"); $C and $C; $C or $C; len($L) > 2; $K % 2
    isinstance($X, torch.Tensor); torch.is_tensor($O); isinstance($L, (list, tuple)); "a" in $D
    not isinstance($O, torch.Tensor); hasattr($X, "shape"); torch.jit.is_scripting(); $X is $X
""")
# Shapes and types decide these, so source alone does not say which way they go.
METADATA_CONDITIONS = table("""
    $X.dim() == 2; $X.ndim > 2; $X.shape[0] > 1; $X.shape != $X.shape; $X.dtype != $X.dtype
    $X.size(-1) % 2; $X.is_cuda; $X.dtype == torch.float16; $X.is_floating_point(); $X.numel() == 0
""")
# Each of these holds for every example.
INVARIANTS = table("""
    $X.dim() == 2; $X.shape == $X.shape; $X.size(0) == $X.size(1); $X.dtype == $X.dtype
    $X is not None; isinstance($X, torch.Tensor); len($X.shape) >= 2; $X.device == $X.device
    $X.shape[-1] == $X.shape[0] == 3; len($L) > 0; torch.is_floating_point($X); type($X) is not int
    $X.ndim == 2 and $X.ndim == 2; len($X) == len($X); all(e.dim() == 2 for e in ($X, $X))
""")
DATA_CONDITIONS = table("$A.sum() > 0; $M.any(); torch.all($M); torch.allclose($A, $A)")

# In the tables below, `?` is the name that the statement is about.
IN_PLACE = table("""
    ? += $T; ? -= $T; ? *= $T; ? /= $N + 9; ? += $T * $B; ?.add_($T); ?.mul_($N); ?.copy_($T)
    ?.addcmul_($T, $T, value=0.1); ?.lerp_($T, 0.1); ?.masked_fill_($M, 0.0); ?.clamp_(min=0)
    ?.mul_(0.9).add_($T, alpha=0.1); ?.zero_(); ?[0] = $T[1]; ?[:, 0] = $A.sum(0); ?[...] = $T
    ?[:2] = $A[1:] * 2; ?[$M] = 0.0; ?[$I] = $A * 2; ?[0] += $A.mean(0); ?[$I, 0] = 1.0
""")
METADATA_READS = table("""
    ?, _ = $X.shape; _, ? = $X.size(); ? = $X.shape[0]; *_, ? = $X.shape; ? = len($X)
    ? = $X.size(-1) ** -0.5; ?, _ = $X.dim(), $X.device
""")
FRESH_STORES = table("?[$I] = $T; ?[:, $I] = $T; ?[1:] = $X[:2]; ?.index_add_(0, $I, $T)")
NORMALISATIONS = table("""
    ?.dim() == 1 => ?.unsqueeze(0); ?.dtype != $X.dtype => ?.to($X.dtype); ?.ndim > 2 => ?[0]
    not ?.is_contiguous() => ?.contiguous(); ?.dtype != torch.float32 => ?.float()
    ?.shape != $X.shape => ?.expand_as($X); not torch.is_tensor(?) => torch.tensor(?)
    ?.device != $X.device => ?.to($X.device); ?.size(-1) > 2 => ? / ?.size(-1)
""")
BREAKS = table("""
    torch._dynamo.graph_break(); torch._dynamo.graph_break(); print(end=""); print($X.shape)
    print("value", $T); $A.sum().item(); $V.tolist()
""")
CONTEXTS = table("""
    torch.no_grad(); torch.no_grad(); torch.enable_grad(); torch.set_grad_enabled(False)
    torch.autocast("cpu", enabled=False); torch.autocast($X.device.type, enabled=False)
    contextlib.nullcontext()
""")

LAYERS = table("""
    nn.Linear(3, 3); nn.Linear(3, 3); nn.Linear(3, 3); nn.Linear(3, 3, bias=False); nn.LayerNorm(3)
    nn.LayerNorm(3, elementwise_affine=False); nn.BatchNorm1d(3); nn.GroupNorm(1, 3); nn.ReLU()
    nn.GELU(); nn.SiLU(); nn.Tanh(); nn.PReLU(); nn.Dropout(0.1); nn.Identity(); nn.Softmax(dim=-1)
""")
# Layers that take something other than one tensor; `?` is the layer.
SPECIAL_LAYERS = table("""
    nn.Embedding(3, 3) => ?($I); nn.Bilinear(3, 3, 3) => ?($A, $A); nn.GRUCell(3, 3) => ?($A, $A)
    nn.MSELoss(reduction="none") => ?($A, $A); nn.L1Loss(reduction="none") => ?(target=$A, input=$A)
    nn.CrossEntropyLoss() => ?($A, $I) * $A; nn.CosineSimilarity() => ?($A, $A) + $A
    nn.Conv1d(3, 3, 1) => ?($A) * 2; nn.Conv2d(1, 1, 3, padding=1) => ?($A[None])[0] + $B
    nn.MultiheadAttention(3, 1) => ?($A, $A, $A)[0] + $B; nn.Linear(3, 3) => $A @ ?.weight
""")
