"""The ONNX form of a model's windows and their features. It follows `signals/` step by step."""

from functools import cached_property, singledispatch

import numpy as np

from lit_models.model.graph import Graph
from lit_models.signals.bands import Bands
from lit_models.signals.batch import FLOOR, SILENCE, smoothed_samples, taper
from lit_models.signals.families import FAMILIES
from lit_models.signals.measures import OWN_FLOOR, Impacts, OwnSpread, Phases, Spectrum, Statistics
from lit_models.signals.windowing import Windowing

_CHANNELS, _SAMPLES, _PARTS = 1, 2, 3  # the axes; the last holds a real and an imaginary part
_DECIBELS = 10 / np.log(10)  # times a natural logarithm


def features_graph(g: Graph, windowing: Windowing, input: str) -> str:
    """From a signal, (samples, channels), to the features of its whole windows, in float64."""
    length, channels = windowing.length, len(windowing.channels)
    samples = g.op("Shape", input, start=0, end=1)
    whole = g.op("Mul", g.op("Div", samples, [length]), [length])
    signal = g.op("Slice", g.cast(input, np.float64), [0], whole, [0])
    windows = g.op("Transpose", g.op("Reshape", signal, [-1, length, channels]), perm=[0, 2, 1])
    batch = _Batch(g, windows, channels, length)
    parts = []
    for measure in FAMILIES[windowing.family].measures:
        if count := len(measure.names(windowing.channels, length, windowing.rate)):
            parts.append(g.op("Reshape", _features(measure, batch), [-1, count]))
    return g.op("Concat", *parts, axis=1)


class _Batch:
    """As `signals.batch.Batch`, with the names of nodes for its arrays."""

    def __init__(self, g: Graph, windows: str, channels: int, length: int) -> None:
        self.g, self.channels, self.length = g, channels, length
        known = g.op("Less", g.op("Abs", windows), np.inf)
        counts = g.op("CumSum", g.cast(known, np.int64), _SAMPLES)
        self.is_empty = g.op("Equal", self.part(counts, -1, length), 0)
        windows = self._bridged(windows, known, counts)
        first = self.part(windows, 0, 1)
        waves = g.op("Sub", windows, first)
        offset = self.average(waves)
        waves = g.op("Sub", waves, offset)
        self.mean = g.op("Add", first, offset)
        peak, size = g.op("ReduceMax", g.op("Abs", waves), [_SAMPLES]), g.op("Abs", first)
        if_flat = g.op("Where", g.op("Greater", size, 0.0), size, 1.0)
        self.varies = g.op("Greater", peak, 0.0)
        self.scale = g.op("Where", self.varies, peak, if_flat)
        self.waves = g.op("Div", waves, self.scale)

    def _bridged(self, windows: str, known: str, counts: str) -> str:
        """ONNX has no running maximum, so samples are found by their rank among the known ones."""
        g = self.g
        # A last zero serves any channels at the end that have nothing but gaps.
        samples = g.op("Compress", windows, g.op("Reshape", known, [-1]))
        samples = g.op("Concat", samples, [0.0], axis=0)
        totals = self.part(counts, -1, self.length)
        before = g.op("CumSum", g.op("Reshape", totals, [-1]), 0, exclusive=1)
        before = g.op("Reshape", before, [-1, self.channels, 1])
        return g.op("Gather", samples, g.op("Add", before, g.op("Sub", g.op("Max", counts, 1), 1)))

    def part(self, x: str, start: int, stop: int, axis: int = _SAMPLES) -> str:
        return self.g.op("Slice", x, [start], [stop], [axis])

    def average(self, x: str) -> str:
        return self.g.op("ReduceMean", x, [_SAMPLES])

    def square(self, x: str) -> str:
        return self.g.op("Mul", x, x)

    def root(self, power: str) -> str:
        return self.g.op("Sqrt", self.g.op("Add", power, FLOOR))

    def decibels(self, power: str) -> str:
        return self.g.op("Mul", self.g.op("Log", self.g.op("Add", power, FLOOR)), _DECIBELS)

    def level(self, power: str) -> str:
        unit = self.g.op("Mul", self.g.op("Log", self.scale), 2 * _DECIBELS)
        return self.g.op("Add", self.decibels(power), unit)

    def spectrum_of(self, waves: str, length: int) -> str:
        tapered = self.g.op("Unsqueeze", self.g.op("Mul", waves, taper(length)), [_PARTS])
        return self.part(self.g.op("DFT", tapered, axis=_SAMPLES, onesided=1), 1, length)

    def squared(self, lines: str) -> str:
        return self.g.op("ReduceSumSquare", lines, [_PARTS], keepdims=0)

    def band_means(self, lines: str, bands: Bands) -> str:
        g, (counts, falling, rising) = self.g, bands.slopes
        lines = self.part(lines, 0, bands.edges[-1])

        def sums(weights: np.ndarray) -> str:
            pieces = g.split(g.op("Mul", lines, weights), counts.tolist(), _SAMPLES)
            totals = (g.op("ReduceSum", piece, [_SAMPLES]) for piece in pieces)
            return g.op("Concat", *totals, axis=_SAMPLES)

        # Nothing rises above the last centre, so its sum is the zero that the first band needs.
        from_below = g.op("Gather", sums(rising), np.roll(np.arange(len(counts)), 1), axis=_SAMPLES)
        return g.op("Add", sums(falling), from_below)

    def unless_empty(self, *features: str) -> str:
        return self.g.op(
            "Where", self.is_empty, np.nan, self.g.op("Concat", *features, axis=_SAMPLES)
        )

    @cached_property
    def spectrum(self) -> str:
        return self.spectrum_of(self.waves, self.length)

    @cached_property
    def power(self) -> str:
        return self.squared(self.spectrum)

    @cached_property
    def variance(self) -> str:
        return self.average(self.square(self.waves))


@singledispatch
def _features(measure: object, batch: _Batch) -> str:
    """(windows, channels, features)."""
    raise TypeError(f"{measure} has no ONNX form.")


@_features.register
def _spectrum(measure: Spectrum, batch: _Batch) -> str:
    bands = measure.bands(batch.length)
    if measure.background:
        levels = batch.band_means(batch.level(batch.power), bands)
    else:
        levels = batch.level(batch.band_means(batch.power, bands))
    if measure.relative:
        levels = batch.g.op("Sub", levels, batch.average(levels))
        levels = batch.g.op("Where", batch.varies, levels, SILENCE)
    return batch.unless_empty(levels)


@_features.register
def _impacts(measure: Impacts, batch: _Batch) -> str:
    g, length, width = batch.g, batch.length, smoothed_samples(batch.length)
    through = batch.part(g.op("CumSum", batch.waves, _SAMPLES), width - 1, length)
    before = batch.part(g.op("CumSum", batch.waves, _SAMPLES, exclusive=1), 0, 1 - width)
    moving = g.op("Div", g.op("Sub", through, before), float(width))
    ripple = g.op("Sub", batch.part(batch.waves, width // 2, -(width // 2)), moving)
    envelope = g.op("Div", g.op("Abs", ripple), batch.root(batch.average(batch.square(ripple))))
    kurtosis = batch.average(batch.square(batch.square(envelope)))
    bands = measure.bands(length)
    lines = batch.spectrum_of(g.op("Sub", envelope, batch.average(envelope)), bands.length)
    swells = batch.band_means(batch.squared(lines), bands)
    return batch.unless_empty(batch.decibels(kurtosis), batch.decibels(swells))


@_features.register
def _phases(measure: Phases, batch: _Batch) -> str:
    g, bands = batch.g, measure.bands(batch.length)

    def own(x: str) -> str:
        return batch.part(x, 1, batch.channels, _CHANNELS)

    def before(x: str) -> str:
        return batch.part(x, 0, -1, _CHANNELS)

    def mean_product(one: str, other: str) -> str:
        return batch.band_means(g.op("Mul", own(one), before(other)), bands)

    re, im = (g.op("Gather", batch.spectrum, part, axis=_PARTS) for part in (0, 1))
    in_phase = g.op("Add", mean_product(re, re), mean_product(im, im))
    ahead = g.op("Sub", mean_product(im, re), mean_product(re, im))
    size = batch.unless_empty(batch.root(batch.band_means(batch.power, bands)))
    sizes = g.op("Mul", own(size), before(size))
    return g.op("Concat", g.op("Div", in_phase, sizes), g.op("Div", ahead, sizes), axis=_SAMPLES)


@_features.register
def _statistics(measure: Statistics, batch: _Batch) -> str:
    g, waves = batch.g, batch.waves
    trend = g.op("Mul", g.op("MatMul", waves, measure.trend_weights(batch.length)), batch.scale)
    steps = g.op("Sub", batch.part(waves, 1, batch.length), batch.part(waves, 0, -1))
    roughness = batch.level(batch.square(batch.average(g.op("Abs", steps))))
    return batch.unless_empty(batch.mean, trend, batch.level(batch.variance), roughness)


@_features.register
def _own_spread(measure: OwnSpread, batch: _Batch) -> str:
    g = batch.g
    units = g.op("Div", batch.waves, g.op("Mul", batch.root(batch.variance), batch.length**0.5))
    correlations = g.op("MatMul", units, g.op("Transpose", units, perm=[0, 2, 1]))
    with_others = g.op("Mul", correlations, 1 - np.eye(batch.channels))
    explained = g.op("ReduceMax", batch.square(with_others), [2])
    own = g.op("Mul", batch.variance, g.op("Sub", 1 + OWN_FLOOR, explained))
    return batch.unless_empty(batch.level(own))
