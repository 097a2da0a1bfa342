"""The ONNX graphs of SigLIP's two towers. Widths and depths are read from the weights."""

from collections.abc import Mapping
from math import isqrt

import numpy as np
from onnx import TensorProto

from kinhash.descriptors.neural.transformer import (
    Array,
    Attention,
    Block,
    Graph,
    Input,
    Linear,
    Tensor,
    quantized,
)

PATCH = 16
_HEAD_WIDTH = 64
_MID_GREY = 127.5
_LARGEST_BYTE = 127


class _SiglipGraph(Graph):
    def gelu(self, x: Tensor) -> Tensor:
        """SigLIP was trained with the approximation."""
        return self.fused("FastGelu", x)

    def contract(self, x: Tensor, layer: Linear) -> Tensor:
        """A few tokens are a hundred times as long as the others here."""
        return self.linear_by_token(x, layer)


def picture_graph(weights: Mapping[str, Array], grid: int, quantize: bool) -> bytes:
    """Map one picture's uint8 `patches` (1, grid², 16·16·3) to its vector (1, 1, d).

    Parameters
    ----------
    weights
        By the names that transformers gives them.
    grid
        The patches along a side.
    quantize
        Run the large matrix products on whole numbers.
    """
    graph = _SiglipGraph(weights, quantize)
    x = graph.encode(_embed_patches(graph, "patches", grid), _blocks(graph, "vision_model"))
    vector = _pool(graph, graph.norm(x, "vision_model.post_layernorm"))
    patches = Input("patches", np.dtype(np.uint8), (1, grid**2, 3 * PATCH**2))
    return graph.serialised([patches], [vector])


def text_graph(weights: Mapping[str, Array], quantize: bool) -> bytes:
    """Map one text's int64 `tokens` (1, n), and their `places` (n,), to its vector (1, 1, d).

    The parameters are as for `picture_graph`. The padding is not masked: the model computes in it.
    """
    graph = _SiglipGraph(weights, quantize)
    positions = weights["text_model.embeddings.position_embedding.weight"]
    tokens = Input("tokens", np.dtype(np.int64), (1, "n"))
    places = Input("places", np.dtype(np.int64), ("n",))
    x = _embed_tokens(graph, tokens.name)
    x = graph.node("Add", x, graph.node("Gather", positions, places.name))
    *earlier, final = _blocks(graph, "text_model")
    x = graph.encode(x, earlier)
    last = graph.last_block(x, graph.norm(x, final.first_norm), final, position=-1)
    last = graph.norm(last, "text_model.final_layer_norm")
    vector = graph.exact_linear(last, graph.layer("text_model.head"))
    return graph.serialised([tokens, places], [vector])


def _blocks(graph: Graph, tower: str) -> list[Block]:
    blocks: list[Block] = []
    while f"{tower}.encoder.layers.{len(blocks)}.layer_norm1.weight" in graph.weights:
        name = f"{tower}.encoder.layers.{len(blocks)}"
        layers = [graph.layer(f"{name}.self_attn.{role}_proj") for role in "qkv"]
        block = Block(
            first_norm=f"{name}.layer_norm1",
            attention=_attention(*layers),
            projection=graph.layer(f"{name}.self_attn.out_proj"),
            second_norm=f"{name}.layer_norm2",
            expansion=graph.layer(f"{name}.mlp.fc1"),
            contraction=graph.layer(f"{name}.mlp.fc2"),
        )
        blocks.append(block)
    return blocks


def _attention(query: Linear, key: Linear, value: Linear) -> Attention:
    return Attention(query, key, value, n_heads=len(query.bias) // _HEAD_WIDTH)


def _embed_tokens(graph: Graph, tokens: Tensor) -> Tensor:
    """From ids (1, n) to tokens (1, n, d). A table of bytes loads four times as fast."""
    table = graph.weights["text_model.embeddings.token_embedding.weight"]
    if not graph.quantize:
        return graph.node("Gather", table, tokens)
    levels, steps = quantized(table.T, _LARGEST_BYTE)
    rows = graph.node("Cast", graph.node("Gather", levels.T, tokens), to=TensorProto.FLOAT)
    return graph.node("Mul", rows, graph.node("Gather", steps[:, None], tokens))


def _embed_patches(graph: Graph, patches: Tensor, grid: int) -> Tensor:
    """From pixels (1, grid², 768) to tokens (1, grid², d)."""
    name = "vision_model.embeddings.patch_embedding"
    weight = graph.weights[f"{name}.weight"].transpose(2, 3, 1, 0).reshape(3 * PATCH**2, -1)
    x = graph.node("Cast", patches, to=TensorProto.FLOAT)
    x = graph.node("Sub", x, np.array(_MID_GREY, np.float32))
    x = graph.exact_linear(x, Linear(weight / _MID_GREY, graph.weights[f"{name}.bias"]))

    positions = graph.weights["vision_model.embeddings.position_embedding.weight"]
    side = isqrt(len(positions))
    # Interpolating would blur the four positions where the model keeps its working notes.
    nearest = ((np.arange(grid) + 0.5) * side / grid).astype(int)
    chosen = (side * nearest[:, None] + nearest).ravel()
    return graph.node("Add", x, positions[chosen])


def _pool(graph: Graph, x: Tensor) -> Tensor:
    """A learnt probe attends to the tokens (1, n, d), which gives (1, 1, d)."""
    name = "vision_model.head"
    weights = np.split(graph.weights[f"{name}.attention.in_proj_weight"].T, 3, axis=1)
    biases = np.split(graph.weights[f"{name}.attention.in_proj_bias"], 3)
    attention = _attention(*map(Linear, weights, biases))
    pooled = graph.attend_from_one(graph.weights[f"{name}.probe"], x, attention)
    pooled = graph.linear(pooled, graph.layer(f"{name}.attention.out_proj"))
    expansion = graph.layer(f"{name}.mlp.fc1")
    contraction = graph.layer(f"{name}.mlp.fc2")
    return graph.perceptron(pooled, f"{name}.layernorm", expansion, contraction)
