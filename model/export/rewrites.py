"""Rewrites of an exported graph that keep its values and weights, and let ONNX Runtime run it faster."""

import onnx_ir as ir
from onnx_ir.passes.common import NameFixPass, RemoveUnusedNodesPass


def speed_up(model: ir.Model) -> None:
    for node in list(model.graph):
        if node.op_type == "Conv" and len(node.inputs) == 3 and _is_zeros(node.inputs[2]):
            # A missing bias is exported as zeros that depend on the input, which stops batch norm being folded in.
            node.resize_inputs(2)
        elif node.op_type == "Softmax" and not _is_over_last_axis(node):
            _spell_out_softmax(model.graph, node)
    RemoveUnusedNodesPass()(model)
    NameFixPass()(model)


def _is_zeros(value: ir.Value | None) -> bool:
    """Whether `value` is a constant zero, perhaps cast and expanded."""
    while value is not None and (node := value.producer()) and node.op_type in ("Expand", "Cast", "CastLike"):
        value = node.inputs[0]
    constant = None if value is None or value.is_initializer() else ir.convenience.get_const_tensor(value)
    return constant is not None and not constant.numpy().any()


def _is_over_last_axis(softmax: ir.Node) -> bool:
    """Only an axis written as -1 counts. A backbone's attention writes it so, and the routing never does."""
    return softmax.attributes.get_int("axis", -1) == -1


def _spell_out_softmax(graph: ir.Graph, softmax: ir.Node) -> None:
    """ONNX Runtime's own softmax transposes its input and its output, unless the axis is the last."""
    tape, [b] = ir.tape.Tape(), softmax.inputs
    axes = tape.op("Constant", [], {"value_ints": [softmax.attributes.get_int("axis", -1)]})
    exp = tape.op("Exp", [tape.op("Sub", [b, tape.op("ReduceMax", [b, axes])])])
    c = tape.op("Div", [exp, tape.op("ReduceSum", [exp, axes])])
    ir.convenience.replace_nodes_and_values(graph, softmax, [softmax], tape.nodes, softmax.outputs, [c])
