"""Building a transformer's ONNX graph from its published weights, with no PyTorch.

A graph takes one picture or text at a time, so that no row depends on another. In shapes, n is the
number of tokens and d is their width.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from onnx import helper, numpy_helper

OMITTED = ""  # how ONNX leaves out an optional input
# Without VNNI, x86 adds two uint8 × int8 products in 16 bits. Weights of seven bits cannot
# overflow that, so every processor computes the same sums.
_LARGEST_WEIGHT = 63
_TINY = np.array(1e-20, np.float32)

Array = NDArray[np.float32]
Tensor = str  # the name of a node's output


class Input(NamedTuple):
    """What a graph is fed. A length that varies is given as a name."""

    name: Tensor
    dtype: np.dtype[Any]
    shape: tuple[int | str, ...]


class Linear(NamedTuple):
    """x ↦ x @ weight + bias."""

    weight: Array  # (inputs, outputs)
    bias: Array  # (outputs,)

    def scaled(self, factors: Array) -> "Linear":
        """The same layer, with each output multiplied by its factor."""
        return Linear(self.weight * factors, self.bias * factors)


class Attention(NamedTuple):
    """The layers that feed multi-head attention."""

    query: Linear
    key: Linear
    value: Linear
    n_heads: int

    @property
    def width(self) -> int:
        return len(self.query.bias)

    def side_by_side(self) -> Linear:
        """One layer, from d to 3d."""
        layers = (self.query, self.key, self.value)
        weight = np.hstack([layer.weight for layer in layers])
        return Linear(weight, np.hstack([layer.bias for layer in layers]))


class Block(NamedTuple):
    """Attention and then a perceptron. Each reads a normalised input, and is added to it."""

    first_norm: str
    attention: Attention
    projection: Linear
    second_norm: str
    expansion: Linear
    contraction: Linear


class Graph:
    """Each method that returns a tensor adds the nodes that compute it.

    Parameters
    ----------
    weights
        By the names that transformers gives them.
    quantize
        Run the large matrix products on whole numbers.
    """

    def __init__(self, weights: Mapping[str, Array], quantize: bool) -> None:
        self.weights = weights
        self.quantize = quantize
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def layer(self, name: str) -> Linear:
        """Look a linear layer up in the weights."""
        return Linear(self.weights[f"{name}.weight"].T, self.weights[f"{name}.bias"])

    def serialised(self, inputs: Sequence[Input], results: Sequence[Tensor]) -> bytes:
        """The graph from these inputs to these float32 outputs."""
        float_type = helper.np_dtype_to_tensor_dtype(np.dtype(np.float32))
        sources = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), shape)
            for name, dtype, shape in inputs
        ]
        outputs = [helper.make_tensor_value_info(result, float_type, None) for result in results]
        model = helper.make_model(
            helper.make_graph(self._nodes, "transformer", sources, outputs, self._constants),
            opset_imports=[helper.make_opsetid("", 18), helper.make_opsetid("com.microsoft", 1)],
            ir_version=9,
        )
        return bytes(model.SerializeToString())

    def node(
        self, operator: str, *inputs: Tensor | NDArray[Any], n_outputs: int = 1, **attributes: Any
    ) -> Tensor:
        """A node's further outputs are named as its first, with ".1", ".2" and so on."""
        name = f"{operator}{len(self._nodes)}"
        input_names = [one if isinstance(one, str) else self._constant(one) for one in inputs]
        outputs = [name, *(f"{name}.{number}" for number in range(1, n_outputs))]
        self._nodes.append(helper.make_node(operator, input_names, outputs, **attributes))
        return name

    def fused(self, operator: str, *inputs: Tensor | NDArray[Any], **attributes: Any) -> Tensor:
        """One of ONNX Runtime's own operators."""
        return self.node(operator, *inputs, domain="com.microsoft", **attributes)

    def reshape(self, x: Tensor, *shape: int) -> Tensor:
        return self.node("Reshape", x, np.array(shape, np.int64))

    def reduce(self, operator: str, x: Tensor, axis: int) -> Tensor:
        """The axis stays, with a length of 1."""
        return self.node(operator, x, np.array([axis], np.int64))

    def token(self, x: Tensor, position: int) -> Tensor:
        """From (1, n, d) to (1, 1, d)."""
        return self.node("Gather", x, np.array([position]), axis=1)

    def norm(self, x: Tensor, name: str) -> Tensor:
        gain = self.weights[f"{name}.weight"]
        bias = self.weights[f"{name}.bias"]
        return self.node("LayerNormalization", x, gain, bias, epsilon=1e-6)

    def exact_linear(self, x: Tensor, layer: Linear) -> Tensor:
        return self.node("Add", self.node("MatMul", x, layer.weight), layer.bias)

    def linear(self, x: Tensor, layer: Linear) -> Tensor:
        """If quantised, all tokens are rounded to one scale."""
        if not self.quantize:
            return self.exact_linear(x, layer)
        levels, steps = quantized(layer.weight)
        return self.fused("DynamicQuantizeMatMul", x, levels, steps, OMITTED, layer.bias)

    def linear_by_token(self, x: Tensor, layer: Linear) -> Tensor:
        """If quantised, each token has its own scale, so that a long one does not blur the rest."""
        if not self.quantize:
            return self.exact_linear(x, layer)
        spans = self.node("Sub", self.reduce("ReduceMax", x, -1), self.reduce("ReduceMin", x, -1))
        spans = self.node("Add", spans, _TINY)
        levelled = self.node("Mul", x, self.node("Reciprocal", spans))
        product = self.fused("DynamicQuantizeMatMul", levelled, *quantized(layer.weight))
        return self.node("Add", self.node("Mul", product, spans), layer.bias)

    def attend(self, x: Tensor, attention: Attention) -> Tensor:
        """Self-attention, from (1, n, d) to the same."""
        weight, bias = attention.side_by_side()
        if not self.quantize:
            return self.fused("Attention", x, weight, bias, num_heads=attention.n_heads)
        levels = self.node("DynamicQuantizeLinear", x, n_outputs=3)
        step = f"{levels}.1"
        zero_level = f"{levels}.2"
        weight_levels, weight_steps = quantized(weight)
        inputs = (levels, weight_levels, bias, step, weight_steps, OMITTED, zero_level)
        return self.fused("QAttention", *inputs, num_heads=attention.n_heads)

    def attend_from_one(
        self, asker: Tensor | Array, x: Tensor, attention: Attention, prior: Tensor | None = None
    ) -> Tensor:
        """What one token (1, 1, d) gathers from x (1, n, d).

        With one query, the key and value layers can act on it and not on every token. The keys'
        bias shifts all scores alike, so it is left out. A `prior` (n,) is added to the scores.
        """
        head_width = attention.width // attention.n_heads
        head_masks = np.eye(attention.n_heads, dtype=np.float32).repeat(head_width, axis=1)

        query = self.node("MatMul", asker, attention.query.weight)
        query = self.node("Add", query, attention.query.bias)
        head_queries = self.node("Mul", query, head_masks * head_width**-0.5)  # (1, heads, d)
        head_queries = self.node("MatMul", head_queries, attention.key.weight.T)
        scores = self.node("MatMul", head_queries, self.node("Transpose", x, perm=[0, 2, 1]))
        if prior:
            scores = self.node("Add", scores, prior)
        mixed_tokens = self.node("MatMul", self.node("Softmax", scores), x)
        values = self.node("MatMul", mixed_tokens, attention.value.weight)
        joined = self.reduce("ReduceSum", self.node("Mul", values, head_masks), 1)
        return self.node("Add", joined, attention.value.bias)

    def gelu(self, x: Tensor) -> Tensor:
        """The approximation's error is far below that of whole numbers."""
        return self.fused("FastGelu" if self.quantize else "Gelu", x)

    def contract(self, x: Tensor, layer: Linear) -> Tensor:
        """A perceptron's second layer."""
        return self.linear(x, layer)

    def perceptron(self, x: Tensor, norm: str, expansion: Linear, contraction: Linear) -> Tensor:
        """The second half of a block."""
        hidden = self.gelu(self.linear(self.norm(x, norm), expansion))
        return self.node("Add", x, self.contract(hidden, contraction))

    def finish_block(self, x: Tensor, attended: Tensor, block: Block) -> Tensor:
        """All that follows attention."""
        x = self.node("Add", x, self.linear(attended, block.projection))
        return self.perceptron(x, block.second_norm, block.expansion, block.contraction)

    def encode(self, x: Tensor, blocks: list[Block]) -> Tensor:
        """Run the blocks, from (1, n, d) to the same."""
        for block in blocks:
            attended = self.attend(self.norm(x, block.first_norm), block.attention)
            x = self.finish_block(x, attended, block)
        return x

    def last_block(
        self,
        x: Tensor,
        normalised: Tensor,
        block: Block,
        position: int,
        prior: Tensor | None = None,
    ) -> Tensor:
        """What a block makes of the token at one position alone, (1, 1, d).

        `normalised` is x (1, n, d) after its first norm. For `prior`, see `attend_from_one`.
        """
        asker = self.token(normalised, position)
        attended = self.attend_from_one(asker, normalised, block.attention, prior)
        return self.finish_block(self.token(x, position), attended, block)

    def _constant(self, array: NDArray[Any]) -> Tensor:
        name = f"w{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(array, name))
        return name


def quantized(weight: Array, largest: int = _LARGEST_WEIGHT) -> tuple[NDArray[np.int8], Array]:
    """Whole numbers (inputs, outputs), and the step of each output (outputs,)."""
    steps = np.maximum(np.abs(weight).max(axis=0), _TINY) / largest
    return np.rint(weight / steps).astype(np.int8), steps
