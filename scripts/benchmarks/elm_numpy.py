"""ML-ELM and PSO-ML-ELM as one would first write them: float64 NumPy, and plain loops.

They compute what `lit_models` does, so the tests use them as references too.
"""

import numpy as np

from lit_models.elm.swarms import FINAL_RADIUS, PULL, SENSITIVITY_ROWS
from psosampler.swarm import Swarm


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def apply(layers, x):
    for weight, bias, linear in layers:
        x = x @ weight + bias
        x = x if linear else sigmoid(x)
    return x


def draw(inputs, units, rng):
    encoder = rng.uniform(-1, 1, (inputs + 1, units))
    tall = encoder[:-1] if inputs >= units else encoder[:-1].T
    q, r = np.linalg.qr(tall)
    tall[:] = q * np.sign(r.diagonal()) * np.sqrt(len(tall) / 3)
    return encoder


def autoencoder(x, encoder, C, gain, probes=0):
    """The layer, and the autoencoder's sensitivity on `probes` rows."""
    (rows, inputs), units, mean = x.shape, encoder.shape[1], x.mean(0)
    spread = np.sqrt(x.var(0).mean())
    z = (x - mean) / spread
    A, b = encoder[:-1] * np.sqrt(3 / inputs), encoder[-1]
    H = sigmoid(z @ A + b)
    if inputs == units:
        u, _, vh = np.linalg.svd(H.T @ z)
        beta = u @ vh
        weight, bias = beta.T, 0.0
    else:
        beta = np.linalg.solve(np.eye(units) / C + H.T @ H, H.T @ z)
        weight = beta.T * gain / np.sqrt(np.mean((z[:: -(-rows // 512)] @ beta.T) ** 2))
        bias = b * max(1, gain) * np.clip(np.sqrt(units) / 20, 1, 3)
    slopes = [np.abs(A * (h * (1 - h)) @ beta).mean() for h in H[:probes]]
    layer = weight / spread, bias - mean @ weight / spread, inputs == units
    return layer, np.mean(slopes) if probes else None


def ridge(H, y, C, n_classes):
    """A linear layer; its intercept has no penalty."""
    Y, mean = np.eye(n_classes)[y], H.mean(0)
    H = H - mean
    weight = np.linalg.solve(np.eye(H.shape[1]) / C + H.T @ H, H.T @ Y)
    return weight, Y.mean(0) - mean @ weight, True


def ml_elm(x, y, *, hidden_sizes, C, autoencoder_C, gain, seed=0):
    rng, layers = np.random.default_rng(seed).spawn(1)[0], []
    for units, own_C, own_gain in zip(hidden_sizes, autoencoder_C, gain, strict=True):
        layers.append(autoencoder(x, draw(x.shape[1], units, rng), own_C, own_gain)[0])
        x = apply(layers[-1:], x)
    return [*layers, ridge(x, y, C, y.max() + 1)]


def cross_validate(H, y, folds, C):
    hits = 0
    for fold in range(folds.max() + 1):
        held = folds == fold
        layer = ridge(H[~held], y[~held], C, y.max() + 1)
        hits += np.sum(apply([layer], H[held]).argmax(1) == y[held])
    return hits / len(y)


def fly(positions, score, iterations, tolerance, rng):
    def better(new, old):
        return new[0] > old[0] if abs(new[0] - old[0]) > tolerance else new[1] < old[1]

    options = {"c1": PULL, "c2": PULL, "velocity_limit": 0.5, "better": better, "seed": rng}
    swarm = Swarm(positions, n_iterations=iterations, **options)
    for _ in range(iterations):
        swarm.tell([score(position) for position in swarm.ask()])
    return swarm.best_position


def pso_ml_elm(x, y, *, hidden_sizes, C, autoencoder_C, gain, n_particles=20, seed=0):
    rng, layers = np.random.default_rng(seed), []
    folds = np.argsort(np.lexsort((rng.random(len(y)), y))) % 5

    def tuned(inputs, units, own_C, own_gain):
        def build(position, probes=0):
            return autoencoder(inputs, position.reshape(-1, units), own_C, own_gain, probes)

        def score(position):
            layer, sensitivity = build(position, SENSITIVITY_ROWS)
            return cross_validate(apply([layer], inputs), y, folds, C), sensitivity

        start = [draw(inputs.shape[1], units, rng).ravel() for _ in range(n_particles)]
        return build(fly(start, score, 10, 0.002, rng))[0]

    for settings in zip(hidden_sizes, autoencoder_C, gain, strict=True):
        layers.append(tuned(apply(layers, x), *settings))

    means = [apply(layers[:i], x).mean(0) for i in range(len(layers))]
    ends = np.cumsum([(len(weight) + 1) * weight.shape[1] for weight, _, _ in layers])

    def moved(position):
        result = []
        for (w, b, linear), mean, part in zip(
            layers, means, np.split(position, ends), strict=False
        ):
            change = FINAL_RADIUS * part.reshape(-1, w.shape[1])
            turn = change[:-1] * np.sqrt(np.mean(w**2))
            result.append((w + turn, b + change[-1] - mean @ turn, linear))
        return result

    start = rng.uniform(-1, 1, (n_particles, ends[-1]))
    start[0] = 0
    best = fly(start, lambda p: (cross_validate(apply(moved(p), x), y, folds, C), 0), 10, 0, rng)
    return [*moved(best), ridge(apply(moved(best), x), y, C, y.max() + 1)]
