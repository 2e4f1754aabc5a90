"""A policy's graph as an ONNX model, checked against torch. Importing this needs the `onnx` extra."""

import io
import json
import logging
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stderr
from typing import Any

import numpy as np
import onnx
import onnxruntime
import onnxscript  # noqa: F401  # which torch's exporter needs
import torch

from fortattack.envs.entities import OWN
from fortattack.envs.signals import COINS, SIGNAL
from fortattack.envs.spaces import CHOICES, NUMBERS
from fortattack.utils.errors import InputError
from master.players.graph import PolicyGraph, kind_prefix

_TOLERANCE, _OPSET = 1e-4, 18


def onnx_model(graph: PolicyGraph, name: object) -> onnx.ModelProto:
    """An axis is left free if the model agrees with torch at other lengths of it. `name` is for messages.

    Tracing is about twenty times as fast as `torch.export`. But only the latter notices what a user's code decides from
    its inputs, and torch means to drop the former.
    """
    axes, cause = graph.lengths, ""
    for record in (_exported,) if graph.is_plugin else (_traced, _exported):
        try:
            with _quietly():
                model = record(graph.eval())
                _declare(model, graph, fixed={})
                session = _session(model)
                free = [a for a in axes if all(_agrees(graph, session, axes | {a: n}) for n in (1, axes[a] + 3))]
                is_right = _agrees(graph, session, axes | {axis: axes[axis] + 2 for axis in free})
        except Exception as error:  # neither torch nor onnxruntime has one kind for a graph that it cannot take
            cause = str(error).strip().partition("\n")[0]
            continue
        if is_right and (graph.is_plugin or len(free) == len(axes)):
            _declare(model, graph, fixed={axis: length for axis, length in axes.items() if axis not in free})
            onnx.helper.set_model_props(model, {"parts": json.dumps(_list_parts(graph))})
            # A player that is never mirrored is still itself, but one that reads its coins cannot do without them.
            if SIGNAL in graph.inputs and not graph.architecture.signal:  # an input with a value may be left out
                model.graph.initializer.append(onnx.numpy_helper.from_array(np.zeros((1, COINS), np.float32), SIGNAL))
            return model
        cause = f"its graph differs from torch by more than {_TOLERANCE}"
    cure = "write its network in torch alone, with no choice that depends on an input's values, or use load_team"
    raise InputError(f"{name} cannot be exported ({cause}): {cure}")


def signature(model: onnx.ModelProto) -> list[str]:
    """A line for each input and output, such as "input   own: float32 [B, N, 6]", and for the parts that they join."""
    optional = {tensor.name for tensor in model.graph.initializer}

    def describe(value: onnx.ValueInfoProto) -> str:
        tensor = value.type.tensor_type
        axes = ", ".join(axis.dim_param or str(axis.dim_value) for axis in tensor.shape.dim)
        note = ", optional: without it the player is never mirrored" if value.name in optional else ""
        return f"{value.name}: {onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)} [{axes}]{note}"

    lines = [f"{end:8}{describe(value)}" for end in ("input", "output") for value in getattr(model.graph, end)]
    for name, parts in json.loads(model.metadata_props[0].value).items():
        lines.append(f"parts   {name}: {', '.join(f'{part} ({size})' for part, size in parts)}")
    return lines


def _list_parts(graph: PolicyGraph) -> dict[str, list[tuple[str, int]]]:
    """For each input or output that holds named parts of the game's spaces: their names and sizes, in order."""
    listed: dict[str, list[tuple[str, int]]] = {}
    groups, outputs = graph.architecture.groups, {CHOICES: "probs", NUMBERS: "mean"}
    for index, group in enumerate(groups):
        places = [(part.goes_in, part) for part in group.parts if part.name != part.goes_in or part.goes_in == OWN]
        for place, part in [*places, *((outputs[part.goes_in], part) for part in group.action_parts)]:
            listed.setdefault(kind_prefix(index, groups) + place, []).append((part.name, part.size))
    return {place: parts for place, parts in listed.items() if all(name for name, _ in parts)}


class _AxesFromZero(torch.overrides.TorchFunctionMode):
    """The tracing exporter garbles a `movedim` that counts axes from the end."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.Tensor.movedim:
            args = args[0], *(axis % args[0].ndim for axis in args[1:])
        return func(*args, **kwargs or {})


def _traced(graph: PolicyGraph) -> onnx.ModelProto:
    inputs = graph.example(graph.lengths)
    file: Any = io.BytesIO()
    names: dict[str, Any] = {"input_names": list(inputs), "output_names": list(graph.outputs)}
    names["dynamic_axes"] = _named_axes(graph)
    with _AxesFromZero():
        torch.onnx.export(graph, (*inputs.values(),), file, dynamo=False, opset_version=_OPSET, **names)
    model = onnx.load_from_string(file.getvalue())
    for node in (node for node in model.graph.node if node.op_type == "Reshape"):
        del node.attribute[:]
        node.attribute.append(onnx.helper.make_attribute("allowzero", 1))  # or an axis could not be empty
    return model


def _exported(graph: PolicyGraph) -> onnx.ModelProto:
    inputs = graph.example(graph.lengths)
    axes = tuple(dict.fromkeys(named, torch.export.Dim.AUTO) for named in _named_axes(graph).values())
    program = torch.export.export(graph, (*inputs.values(),), dynamic_shapes=(axes,), strict=False)
    names: dict[str, Any] = {"input_names": list(inputs), "output_names": list(graph.outputs)}
    exported: Any = torch.onnx.export(program, dynamo=True, opset_version=_OPSET, verbose=False, **names)
    return exported.model_proto


def _named_axes(graph: PolicyGraph) -> dict[str, dict[int, str]]:
    return {name: {i: a for i, a in enumerate(shape) if isinstance(a, str)} for name, shape in graph.inputs.items()}


def _declare(model: onnx.ModelProto, graph: PolicyGraph, fixed: Mapping[Any, int]) -> None:
    """Give it all our inputs, used or not, with our names for their axes. Drop the paths of this machine's files."""
    kinds = {name: np.dtype(tensor.numpy().dtype) for name, tensor in graph.example(graph.lengths).items()}
    for declared, shapes in ((model.graph.input, graph.inputs), (model.graph.output, graph.outputs)):
        del declared[:]
        for name, shape in shapes.items():
            kind = onnx.helper.np_dtype_to_tensor_dtype(kinds.get(name, np.dtype(np.float32)))
            declared.append(onnx.helper.make_tensor_value_info(name, kind, [fixed.get(a, a) for a in shape]))
    del model.graph.value_info[:]
    for part in (model.graph, *model.graph.node):
        del part.metadata_props[:]


def _session(model: onnx.ModelProto) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])


def _agrees(graph: PolicyGraph, session: onnxruntime.InferenceSession, lengths: Mapping[str, int]) -> bool:
    """On other inputs than those that were recorded."""
    inputs = graph.example(lengths, seed=1)
    try:
        found = session.run(None, {name: tensor.numpy() for name, tensor in inputs.items()})
        torch.testing.assert_close(
            [*map(torch.from_numpy, found)], [*graph(*inputs.values())], atol=_TOLERANCE, rtol=_TOLERANCE
        )
    except Exception:  # either may refuse these lengths
        return False
    return True


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporters print much that is no concern of the user's."""
    before = logging.root.manager.disable
    logging.disable()
    try:
        with torch.no_grad(), warnings.catch_warnings(action="ignore"), redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(before)
