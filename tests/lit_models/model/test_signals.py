import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, checker, helper

from lit_models.model.graph import Graph
from lit_models.model.signals import features_graph
from lit_models.signals.families import FAMILIES
from lit_models.signals.windowing import Windowing


def exported(windowing):
    g = Graph()
    g.op("Identity", features_graph(g, windowing, "signal"), out="features")
    signal, features = (
        helper.make_tensor_value_info(name, TensorProto.DOUBLE, [f"{name} rows", width])
        for name, width in [("signal", len(windowing.channels)), ("features", len(windowing.names))]
    )
    graph = helper.make_graph(g.nodes, "features", [signal], [features], g.constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)], ir_version=9)
    checker.check_model(model)
    return model.SerializeToString()


def troubled(length, channels):
    """A window for each kind of trouble, and a tail."""
    x = np.random.default_rng(length).normal(size=(10, length, channels))
    x[1] += 1e9
    x[2] *= 1e-200
    x[3] *= 1e200
    x[4, :, 0], x[4, :, 1:] = 0.1, 0.0
    x[5, 0, 0], x[5, -1, 0], x[5, 2, -1] = np.nan, np.nan, -np.inf
    x[6, :, 0] = np.nan
    x[7] = np.sin(np.arange(length))[:, None]  # copies, with no noise
    x[8, :, -1] = np.nan
    return x.reshape(-1, channels)[:-1]


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(("length", "channels"), [(4, 2), (21, 1), (256, 3), (1001, 2)])
def test_onnx_gives_the_features_of_numpy(family, length, channels):
    windowing = Windowing(tuple("abc"[:channels]), length, family)
    session = onnxruntime.InferenceSession(exported(windowing))
    whole = troubled(length, channels)
    for signal in whole, whole[: length - 1], whole[:0], np.full((length, channels), np.nan):
        (features,) = session.run(None, {"signal": signal})
        expected = windowing.features(signal, windowing.starts(len(signal)))
        np.testing.assert_allclose(features, expected, rtol=1e-9, atol=1e-5, strict=True)


def test_the_graph_of_a_long_window_stays_small():
    assert len(exported(Windowing(("a", "b"), 65_536, "all"))) < 1e7  # a matrix of bands: 1e8
