"""Plotly figures of a result."""

from typing import Any

import numpy as np

from evofuse_runtime.abi.manifest import GENERATION, best_columns
from evofuse_runtime.errors import UserError
from evofuse_runtime.results.extras import library
from evofuse_runtime.results.populations import Population

LOGARITHMIC_RATIO = 1000  # Positive values that span more than this get a logarithmic axis.


def figure_of(history: dict[str, np.ndarray], winners: Population | None) -> Any:
    plotly = library("plotly.graph_objects", "plotly")
    if not winners:
        raise UserError("this result has no scored population to plot")
    if len(winners.directions) == 1:
        lines = {name: history[name] for name in (*best_columns(winners.directions), "mean") if name in history}
        figure = plotly.Figure([plotly.Scatter(x=history[GENERATION], y=y, name=name) for name, y in lines.items()])
        values = np.concatenate([np.empty(0), *lines.values()])
        is_wide = 0 < np.fmin.reduce(values, initial=np.inf) < np.fmax.reduce(values, initial=0) / LOGARITHMIC_RATIO
        return figure.update_xaxes(title=GENERATION).update_yaxes(title="fitness", type="log" if is_wide else "linear")
    scores = winners.fitness.T
    if len(scores) == 2:
        figure = plotly.Figure(plotly.Scatter(x=scores[0], y=scores[1], mode="markers", name="front"))
        return figure.update_layout(xaxis_title="fitness[0]", yaxis_title="fitness[1]")
    axes = [{"label": f"fitness[{number}]", "values": values} for number, values in enumerate(scores)]
    return plotly.Figure(plotly.Parcoords(dimensions=axes))
