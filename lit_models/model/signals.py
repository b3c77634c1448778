"""The ONNX form of a model's windows and their features."""

import numpy as np

from lit_models.model.graph import Graph
from lit_models.signals.families import FAMILIES, Bands
from lit_models.signals.windowing import Windowing


def features_graph(g: Graph, windowing: Windowing, input: str) -> str:
    """From a signal, (samples, channels), to the features of its whole windows, in float64."""
    length, channels = windowing.length, len(windowing.channels)
    samples = g.op("Shape", input, start=0, end=1)
    whole = g.op("Mul", g.op("Div", samples, [length]), [length])
    x = g.op("Slice", g.cast(input, np.float64), [0], whole, [0])
    x = g.op("Transpose", g.op("Reshape", x, [-1, length, channels]), perm=[0, 2, 1])

    def mean(x: str) -> str:
        return g.op("ReduceMean", x, [2])

    def log(x: str) -> str:
        return g.op("Log", g.op("Add", x, np.float64(1e-30)))

    family = FAMILIES[windowing.family]
    if isinstance(family, Bands):
        lines = g.op("DFT", g.op("Unsqueeze", x, [3]), axis=2, onesided=1)
        power = g.op("ReduceSumSquare", lines, [3], keepdims=0)
        edges, line = family.edges(length), np.arange(length // 2 + 1)[:, None]
        x = log(g.op("MatMul", power, ((line >= edges[:-1]) & (line < edges[1:])).astype(float)))
    else:
        centred = g.op("Sub", x, mean(x))
        steps = g.op("Sub", g.op("Slice", x, [1], [length], [2]), g.op("Slice", x, [0], [-1], [2]))
        spread = g.op("Sqrt", mean(g.op("Mul", centred, centred)))
        x = g.op("Concat", mean(x), log(spread), log(mean(g.op("Abs", steps))), axis=2)
    return g.op("Reshape", x, [-1, len(windowing.names)])
