"""A champion network as ONNX: float32 `inputs` of shape (batch, inputs) give `outputs`."""

import itertools
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from evofuse import api
from evofuse.driver.options import Options
from evofuse.frontend.syntax.nodes import read_source
from evofuse_runtime.abi.manifest import ValueLayout
from evofuse_runtime.data.files import read_bytes
from evofuse_runtime.errors import UserError, WrongSetting
from evofuse_runtime.results.result import Result
from evofuse_runtime.store.paths import write_atomically

OPSET, IR_VERSION = 13, 7  # Old enough for any runtime that is still in use.
STEEPNESS = 4.9
_ACTIVATIONS = {
    "tanh": "Tanh",
    "relu": "Relu",
    "sigmoid": "Sigmoid",
    "steep_sigmoid": "Sigmoid",
    "identity": "Identity",
}


def export_onnx(
    run: Result | str | os.PathLike[str],
    path: str | os.PathLike[str],
    field: str | None = None,
    index: int | None = None,
) -> None:
    """Writes the best network of a result or a run's folder. `field` picks from a record, `index` from a front."""
    if Path(path).suffix.lower() != ".onnx":
        raise WrongSetting(f"`{path}` does not end in .onnx", help="give the file a name such as `champion.onnx`")
    form, genomes = _winners(run if isinstance(run, Result) else Path(run))
    if not (len(genomes) == 1 if index is None else 0 <= index < len(genomes)):
        advice = f"choose one with `--index`, from 0 to {len(genomes) - 1}"
        raise WrongSetting(f"this run has {len(genomes)} winner{'s' * (len(genomes) > 1)}", help=advice)
    genome = genomes[index or 0]
    networks = {name: part for name, part in (form.parts or {"": form}).items() if part.network}
    if not networks:
        raise UserError("this run's genome is not a network", help="its best genes are in best.npy and result.json")
    if not (len(networks) == 1 if field is None else field in networks):
        advice = f"choose one of {', '.join(networks)} with `--field`" if form.parts else "leave out `--field`"
        raise WrongSetting(f"the genome has {f'no network `{field}`' if field else 'several networks'}", help=advice)
    name = field or next(iter(networks))
    graph, genes = _Graph(), genome[name] if name else genome
    content = _neat(graph, genes) if networks[name].kind == "neat" else _mlp(graph, genes, networks[name].network)
    try:
        write_atomically(Path(path), content)
    except OSError as error:
        raise UserError(f"cannot write `{path}`: {error.strerror}", help="choose another place") from None


def _winners(run: Result | Path) -> tuple[ValueLayout, list[Any]]:
    from evofuse_runtime.store.folder import RunFolder
    from evofuse_runtime.store.writer import RESULT, RESULT_FORMAT

    nothing = UserError("this run has no winner", help="score a population, and let the run end or resume it")
    if isinstance(run, Result):
        if run.winners is None:
            raise nothing
        return run.winners.form, [winner.genome for winner in run.winners.individuals()]
    kept = RunFolder.read(run)
    roster = api.Program(read_source(kept.source), kept.settings(), Options()).manifest.winners
    if roster is None or not (file := kept.path / RESULT).exists():
        raise nothing
    with RESULT_FORMAT.reading(file):
        result = json.loads(read_bytes(file, 2**62))
        return roster.genome, [winner["genome"] for winner in result.get("front") or [result["best"]]]


class _Graph:
    def __init__(self) -> None:
        try:
            import onnx
        except ImportError:
            raise UserError("exporting needs the package onnx", help="install evofuse with its extra `onnx`") from None
        self.onnx = onnx
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def constant(self, values: Any) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(self.onnx.numpy_helper.from_array(np.array(values, np.float32), name))
        return name

    def node(self, kind: str, *inputs: str, name: str | None = None, **attributes: Any) -> str:
        name = name or f"value{len(self.nodes)}"
        self.nodes.append(self.onnx.helper.make_node(kind, inputs, [name], **attributes))
        return name

    def layer(self, values: str, weights: Any, biases: Any, activation: str) -> str:
        total = self.node("Gemm", values, self.constant(weights), self.constant(biases))
        if activation == "steep_sigmoid":
            total = self.node("Mul", total, self.constant(STEEPNESS))
        return self.node(_ACTIVATIONS[activation], total)

    def model(self, last: str, inputs: int, outputs: int) -> bytes:
        helper, float32 = self.onnx.helper, self.onnx.TensorProto.FLOAT
        self.node("Identity", last, name="outputs")
        given = helper.make_tensor_value_info("inputs", float32, ["batch", inputs])
        made = helper.make_tensor_value_info("outputs", float32, ["batch", outputs])
        graph = helper.make_graph(self.nodes, "champion", [given], [made], self.constants)
        opsets = [helper.make_opsetid("", OPSET)]
        model = helper.make_model(graph, producer_name="evofuse", opset_imports=opsets, ir_version=IR_VERSION)
        return model.SerializeToString()


def _mlp(graph: _Graph, genes: Any, network: Mapping[str, Any]) -> bytes:
    values, left, layers = "inputs", np.array(genes, np.float32), network["layers"]
    for inputs, outputs in itertools.pairwise(layers):
        weights, biases, left = np.split(left, [inputs * outputs, (inputs + 1) * outputs])
        activation = network["activation" if len(left) else "output"]
        values = graph.layer(values, weights.reshape(inputs, outputs), biases, activation)
    return graph.model(values, layers[0], layers[-1])


def _neat(graph: _Graph, network: Mapping[str, Any]) -> bytes:
    """Each node, in the order of evaluation, adds a column to the inputs."""
    if network["recurrent"]:
        raise UserError("a recurrent network cannot be exported", help="result.json has its nodes and connections")
    inputs, outputs = network["inputs"], range(network["inputs"], network["inputs"] + network["outputs"])
    columns, known, values = {number: number for number in range(inputs)}, "inputs", {}
    for node in network["nodes"]:
        weights = np.zeros((len(columns), 1))
        for link in network["connections"]:
            if link["enabled"] and link["target"] == node["id"]:
                weights[columns[link["source"]]] = link["weight"]
        activation = network["output" if node["id"] in outputs else "activation"]
        values[node["id"]] = graph.layer(known, weights, [node["bias"]], activation)
        known, columns[node["id"]] = graph.node("Concat", known, values[node["id"]], axis=1), len(columns)
    return graph.model(graph.node("Concat", *(values[number] for number in outputs), axis=1), inputs, len(outputs))
