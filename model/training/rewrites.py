"""Rewrites of an exported graph that keep its values and weights, and let ONNX Runtime run it faster."""

import onnx
from onnx.helper import get_node_attr_value, make_node


def speed_up(graph: onnx.GraphProto) -> None:
    weights = {tensor.name for tensor in graph.initializer}
    nodes: list[onnx.NodeProto] = []
    for node in graph.node:
        if node.op_type == "Conv" and node.input[-1] not in weights:
            # A missing bias is exported as zeros computed from the input, which stops batch norm being folded in.
            del node.input[2]
        nodes += _plain_softmax(node) if node.op_type == "Softmax" else [node]
    graph.ClearField("node")
    graph.node.extend(_needed(nodes, {output.name for output in graph.output}))


def _plain_softmax(node: onnx.NodeProto) -> list[onnx.NodeProto]:
    """The built-in one transposes its input and its output, unless the axis is the last."""
    [b], [c] = node.input, node.output
    axes, top, shifted, exp, total = (f"{c}.{name}" for name in ("axes", "top", "shifted", "exp", "total"))
    return [
        make_node("Constant", [], [axes], value_ints=[get_node_attr_value(node, "axis")]),
        make_node("ReduceMax", [b, axes], [top]),
        make_node("Sub", [b, top], [shifted]),
        make_node("Exp", [shifted], [exp]),
        make_node("ReduceSum", [exp, axes], [total]),
        make_node("Div", [exp, total], [c]),
    ]


def _needed(nodes: list[onnx.NodeProto], values: set[str]) -> list[onnx.NodeProto]:
    kept = []
    for node in reversed(nodes):
        if values.intersection(node.output):
            values.update(node.input)
            kept.append(node)
    return kept[::-1]
