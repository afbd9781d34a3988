"""The operator graph before and after fusion, side by side in one SVG."""

import html
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from graphlib import TopologicalSorter
from pathlib import Path
from string import Template
from typing import Any

from evofuse.driver import pipeline
from evofuse.frontend.program import build_graph
from evofuse.frontend.syntax.nodes import Source
from evofuse.passes.fuse import forward_variables, fuse
from evofuse.tools.report.operator_graph import Node, nodes_of
from evofuse.tools.report.page import asset

PHASES = {"setup": "before the loop", "step": "each generation", "finish": "after the loop"}
ENTRY, STATE, GAP, LANE, MARGIN, TOP = 42, 28, 28, 16, 24, 92
LETTER, LEAST_PANEL = 7.6, 420


@dataclass(eq=False)
class Box:
    """A node or, without one, a place that a long edge passes through. `x` is its middle."""

    node: Node | None
    sources: list["Box"]
    x: float = 0
    y: float = 0
    height: float = 0

    @property
    def width(self) -> float:
        if self.node is None:
            return 0
        return 24 + LETTER * max(max(len(name), 0.85 * len(detail)) for name, detail in self.node.entries)


def _topological_generations(nodes: list[Node]) -> Iterator[list[Node]]:
    sorter = TopologicalSorter({node: [source for source in node.sources if source in nodes] for node in nodes})
    sorter.prepare()
    while ready := sorter.get_ready():
        yield sorted(ready, key=nodes.index)
        sorter.done(*ready)


def _layers(nodes: list[Node]) -> list[tuple[str, list[Box]]]:
    boxes = {node: Box(node, []) for node in nodes}
    layers = [
        (phase, [boxes[node] for node in generation])
        for phase in PHASES
        for generation in _topological_generations([node for node in nodes if node.phase == phase])
    ]
    depths = {box: depth for depth, (_, layer) in enumerate(layers) for box in layer}
    passages: dict[tuple[Node, int], Box] = {}
    for node, box in boxes.items():
        for source in node.sources:
            above = boxes[source]
            for depth in range(depths[above] + 1, depths[box]):
                if (source, depth) not in passages:
                    passages[source, depth] = Box(None, [above])
                    layers[depth][1].append(passages[source, depth])
                above = passages[source, depth]
            box.sources.append(above)
    return layers


def _place(layers: list[tuple[str, list[Box]]]) -> dict[str, tuple[float, float]]:
    """Around x = 0, each box under its sources. Gives where each phase begins and ends."""
    y, bands = float(TOP), dict[str, tuple[float, float]]()
    for phase, layer in layers:
        y += 0 if phase in bands else 34
        layer.sort(key=lambda box: sum(source.x for source in box.sources) / max(len(box.sources), 1))
        nodes = [box for box in layer if box.node]
        left = -(sum(box.width + LANE for box in nodes) - LANE) / 2 - LANE * layer.index(nodes[0])
        for box in layer:
            box.x, box.y, left = left + box.width / 2, y, left + box.width + LANE
            box.height = 0 if not box.node else STATE if box.node.kind == "state" else ENTRY * len(box.node.entries)
        height = max(box.height for box in layer)
        for box in layer:
            box.height = box.height or height
        bands[phase] = bands.get(phase, (y - 26, 0))[0], y + height + 12
        y += height + GAP
    return bands


def _text(x: float, y: float, style: str, words: str) -> str:
    return f'<text x="{x:g}" y="{y:g}" class="{style}">{html.escape(words)}</text>'


def _edge(source: Box, box: Box) -> str:
    start, end = source.y + source.height, box.y if box.node is None else box.y - 2
    reach = max(box.width / 2 - 24, 0)
    x = box.x + max(-reach, min(reach, (source.x - box.x) / 2))
    curve = f"M{source.x:g} {start:g} C{source.x:g} {start + 14:g} {x:g} {end - 18:g} {x:g} {end - 4:g}"
    return f'<path class="{"arrow" if box.node else ""}" d="{curve} V{end if box.node else end + box.height:g}"/>'


def _node(box: Box, node: Node) -> str:
    size = f'x="{box.x - box.width / 2:g}" y="{box.y:g}" width="{box.width:g}" height="{box.height:g}"'
    parts = [f'<rect {size} rx="{STATE / 2 if node.kind == "state" else 6}"/>']
    for number, (name, detail) in enumerate(node.entries):
        y = box.y + number * ENTRY + 18
        parts += [_text(box.x, y, "name", name), _text(box.x, y + 15, "detail", detail)]
    return f'<g class="{"fused" if len(node.entries) > 1 else node.kind}">{"".join(parts)}</g>'


def _panel(name: str, nodes: list[Node], left: float) -> tuple[str, float, float]:
    """Gives the markup, its width and its height."""
    layers = _layers(nodes)
    bands, boxes = _place(layers), [box for _, layer in layers for box in layer]
    width = max([LEAST_PANEL, *(2 * (abs(box.x) + box.width / 2 + MARGIN) for box in boxes)])
    parts = [_text(0, TOP - 6, "heading", f"{name.capitalize()} fusion")]
    for phase, (top, bottom) in bands.items():
        parts.append(
            f'<rect class="phase" x="{-width / 2:g}" y="{top:g}" width="{width:g}" height="{bottom - top:g}"/>'
        )
        parts.append(_text(10 - width / 2, top + 17, "label", PHASES[phase]))
    parts += [_edge(source, box) for box in boxes for source in box.sources]
    parts += [_node(box, box.node) for box in boxes if box.node]
    markup = "\n".join([f'<g id="{name}" transform="translate({left + width / 2:g})">', *parts, "</g>"])
    return markup, width, max([TOP, *(bottom for _, bottom in bands.values())])


def draw(source: Source, settings: Mapping[str, Any]) -> str:
    with pipeline.compiling():
        module = build_graph(source, settings).module
        forward_variables(module)
        graphs = {"before": nodes_of(module)}
        fuse(module)
        graphs["after"] = nodes_of(module)
    panels, left, height = [], float(MARGIN), 0.0
    for name, nodes in graphs.items():
        markup, width, own_height = _panel(name, nodes, left)
        panels.append(markup)
        left, height = left + width + MARGIN, max(height, own_height + MARGIN)
    title = html.escape("".join(filter(str.isprintable, Path(source.file).name)))
    return Template(asset("graph.svg")).substitute(title=title, width=left, height=height, panels="\n".join(panels))
