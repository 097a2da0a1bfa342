"""DINOv2's ONNX graphs. In shapes, n is the number of patches."""

from collections.abc import Mapping
from math import isqrt

import numpy as np
from onnx import TensorProto

from kinhash.descriptors.neural.transformer import (
    OMITTED,
    Array,
    Attention,
    Block,
    Graph,
    Input,
    Tensor,
)

PATCH = 14
WIDTH = 384
_LAYERS = 12
_HEADS = 6
_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)


def encoder_graph(weights: Mapping[str, Array], quantize: bool) -> bytes:
    """Map one picture's patches to its class token (1, 1, 384), and to the last block's input.

    The inputs are uint8 `patches` (1, n, 14·14·3), their `positions` (1, n, 384), and a `prior`
    (1 + n,) that is added to the class token's scores of attention in the last block. That
    block's input, (1, 1 + n, 384), is given normalised and then as it is.

    Parameters
    ----------
    weights
        By the names that transformers gives them.
    quantize
        Run the large matrix products on whole numbers.
    """
    graph = Graph(weights, quantize)
    patches = Input("patches", np.dtype(np.uint8), (1, "n", 3 * PATCH**2))
    positions = Input("positions", np.dtype(np.float32), (1, "n", WIDTH))
    prior = Input("prior", np.dtype(np.float32), ("n_tokens",))
    *earlier, last = [_block(graph, f"encoder.layer.{layer}") for layer in range(_LAYERS)]
    x = graph.encode(_embed(graph, patches.name, positions.name), earlier)
    tokens = graph.norm(x, last.first_norm)
    class_token = graph.last_block(x, tokens, last, position=0, prior=prior.name)
    class_token = graph.norm(class_token, "layernorm")
    return graph.serialised([patches, positions, prior], [class_token, tokens, x])


def regions_graph(weights: Mapping[str, Array], quantize: bool) -> bytes:
    """Pass `regions` (1, m, 384) through the last block, as if they were tokens of a picture.

    They attend to `context` (1, 1 + n, 384), which is that block's normalised input.
    """
    graph = Graph(weights, quantize)
    regions = Input("regions", np.dtype(np.float32), (1, "m", WIDTH))
    context = Input("context", np.dtype(np.float32), (1, "n", WIDTH))
    last = _block(graph, f"encoder.layer.{_LAYERS - 1}")
    queries = graph.linear(graph.norm(regions.name, last.first_norm), last.attention.query)
    keys = graph.linear(context.name, last.attention.key)
    values = graph.linear(context.name, last.attention.value)
    attended = graph.fused("MultiHeadAttention", queries, keys, values, num_heads=_HEADS)
    finished = graph.norm(graph.finish_block(regions.name, attended, last), "layernorm")
    return graph.serialised([regions, context], [finished])


def positions_graph(weights: Mapping[str, Array]) -> bytes:
    """Map a `grid`, which is (rows, columns), to its position embeddings (1, n, 384)."""
    graph = Graph(weights, quantize=False)
    grid = Input("grid", np.dtype(np.int64), (2,))
    trained = weights["embeddings.position_embeddings"][0, 1:]
    side = isqrt(len(trained))
    square = trained.reshape(1, side, side, WIDTH).transpose(0, 3, 1, 2)
    sizes = graph.node("Concat", np.array([1, WIDTH]), grid.name, axis=0)
    resized = graph.node("Resize", square, OMITTED, OMITTED, sizes, mode="cubic")
    positions = graph.node("Transpose", graph.reshape(resized, 1, WIDTH, -1), perm=[0, 2, 1])
    return graph.serialised([grid], [positions])


def _block(graph: Graph, name: str) -> Block:
    """Each LayerScale is folded into the layer before it."""
    first_scale = graph.weights[f"{name}.layer_scale1.lambda1"]
    second_scale = graph.weights[f"{name}.layer_scale2.lambda1"]
    attention = Attention(
        query=graph.layer(f"{name}.attention.attention.query"),
        key=graph.layer(f"{name}.attention.attention.key"),
        value=graph.layer(f"{name}.attention.attention.value"),
        n_heads=_HEADS,
    )
    return Block(
        first_norm=f"{name}.norm1",
        attention=attention,
        projection=graph.layer(f"{name}.attention.output.dense").scaled(first_scale),
        second_norm=f"{name}.norm2",
        expansion=graph.layer(f"{name}.mlp.fc1"),
        contraction=graph.layer(f"{name}.mlp.fc2").scaled(second_scale),
    )


def _embed(graph: Graph, patches: Tensor, positions: Tensor) -> Tensor:
    """From pixels (1, n, 588) to tokens (1, 1 + n, 384), the class token first."""
    projection = "embeddings.patch_embeddings.projection"
    weight = graph.weights[f"{projection}.weight"].transpose(2, 3, 1, 0)
    weight = weight / (255 * _DEVIATION[:, None])  # so that pixels need only be centred
    x = graph.node("Cast", patches, to=TensorProto.FLOAT)
    x = graph.node("Sub", x, np.tile(255 * _MEAN, PATCH**2))
    x = graph.node("MatMul", x, weight.reshape(-1, WIDTH))
    x = graph.node("Add", x, positions)
    x = graph.node("Add", x, graph.weights[f"{projection}.bias"])

    own_position = graph.weights["embeddings.position_embeddings"][0, 0]
    class_token = graph.weights["embeddings.cls_token"] + own_position
    return graph.node("Concat", class_token, x, axis=1)
