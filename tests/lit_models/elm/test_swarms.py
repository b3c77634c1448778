import numpy as np
import pytest
import torch
from sklearn.datasets import load_digits

from lit_models.data.plan import SplitPlan
from lit_models.elm import swarms
from lit_models.elm.autoencoder import draw
from lit_models.elm.layers import Layer, jacobian, sensitivity
from lit_models.elm.linalg import untracked
from lit_models.elm.network import ELMNetwork
from lit_models.elm.settings import LayerSettings, Settings, SwarmSettings
from lit_models.elm.swarms import Score, Swarms, better
from psosampler.swarm import Swarm
from scripts.benchmarks import elm_numpy

X, Y = (torch.tensor(a[:400]) for a in load_digits(return_X_y=True))
SMALL = {"n_particles": 6, "n_iterations": 3, "final_iterations": 2}


def solved(sizes=(6, 10), x=X, y=Y, **swarm):
    net = ELMNetwork(64, 10, Settings(hidden_sizes=sizes), SwarmSettings(**SMALL | swarm))
    net.solve(x, y)
    return net


@pytest.fixture
def flights(monkeypatch):
    """For each swarm, the positions and scores of each iteration."""
    log = []

    class Watched(Swarm):
        def tell(self, scores):
            if not self.iteration:
                log.append([])
            log[-1].append((self.positions.copy(), scores))
            super().tell(scores)

    monkeypatch.setattr(swarms, "Swarm", Watched)
    return log


@pytest.mark.parametrize(
    ("new", "wins"),
    [
        (Score(0.92, 9.0), True),  # clearly better, however sensitive
        (Score(0.88, 0.1), False),  # clearly worse, however robust
        (Score(0.905, 0.5), True),
        (Score(0.895, 0.5), True),  # a little worse, but more robust
        (Score(0.905, 2.0), False),  # a little better, but less robust
        (Score(0.895, 2.0), False),
        (Score(0.91, 2.0), False),  # a gap of just the tolerance is within it
        (Score(0.89, 0.5), True),
        (Score(0.9, 1.0), False),  # a tie keeps the old best
    ],
)
def test_the_tolerance_rule(new, wins):
    assert better(new, Score(0.9, 1.0), tolerance=0.01) is wins


def test_sensitivity_is_the_mean_of_autograds_jacobian():
    net = ELMNetwork(64, 10, Settings(hidden_sizes=(8, 8, 30)))
    net.solve(X, Y)
    expected = torch.stack([torch.autograd.functional.jacobian(net.scores, r[None]) for r in X[:5]])
    np.testing.assert_allclose(jacobian(net._layers(), X[:5]), expected.squeeze(), atol=1e-10)
    assert net.sensitivity(X[:5]) == pytest.approx(float(expected.abs().mean()))


def test_sensitivity_of_a_batch_of_autoencoders():
    rng = np.random.default_rng(0)
    a, b, beta, x = (
        torch.tensor(rng.normal(size=shape)) for shape in ((3, 4, 6), (3, 1, 6), (3, 6, 4), (5, 4))
    )
    found = sensitivity([Layer(a, b), Layer(beta, torch.zeros(1, 4), linear=True)], x)
    for i in range(3):
        slopes = torch.func.jacrev(lambda row, i=i: (row @ a[i] + b[i]).sigmoid() @ beta[i])
        assert float(found[i]) == pytest.approx(float(torch.vmap(slopes)(x).abs().mean()))


@pytest.mark.parametrize("units", [3, 5, 12])
def test_each_particle_scores_as_in_a_plain_loop(flights, units):
    x, rng = X[:, 18:23], np.random.default_rng(0)
    search = Swarms(x, Y, SplitPlan.given(len(Y)), 10, 0.1, SwarmSettings(**SMALL), rng, untracked)
    first = draw(5, units, True, rng)
    search.encoder(
        [], LayerSettings(units, 1.0, 1.0), 400, first, lambda: draw(5, units, True, rng)
    )
    x, y = search.x.numpy(), search.folds.y.numpy()
    fold = np.repeat(range(5), search.folds.sizes)
    for position, score in zip(*flights[0][-1], strict=True):
        encoder = position.reshape(6, units).astype(float)
        layer, slopes = elm_numpy.autoencoder(x, encoder, 1.0, 1.0, probes=400)
        accuracy = elm_numpy.cross_validate(elm_numpy.apply([layer], x), y, fold, 10.0)
        assert score.accuracy == pytest.approx(accuracy, abs=1.1 / 400)
        assert score.sensitivity == pytest.approx(slopes, rel=0.1)  # from a sample of the rows


def test_swarms_improve_a_narrow_network_on_new_rows():
    x, y = (torch.tensor(a[400:]) for a in load_digits(return_X_y=True))
    plain = ELMNetwork(64, 10, Settings(hidden_sizes=(6, 10)))
    plain.solve(X, Y)
    tuned = solved(n_particles=20, n_iterations=10)
    before, after = ((net(x).argmax(1) == y).double().mean() for net in (plain, tuned))
    assert after > before + 0.02


def test_one_particle_is_the_plain_network():
    plain = ELMNetwork(64, 10, Settings(hidden_sizes=(6, 10)))
    plain.solve(X, Y)
    np.testing.assert_allclose(solved(n_particles=1).scores(X), plain.scores(X), atol=1e-4)


def test_the_velocity_limit_binds_a_swarm_but_not_random_search(flights):
    for search, bound in (("swarm", True), ("random", False)):
        flights.clear()
        solved(velocity_limit=0.05, search=search)
        assert [len(flight) for flight in flights] == [3, 3, 2]
        for flight in flights:
            step = np.abs(np.diff([positions for positions, _ in flight], axis=0)).max()
            assert step == pytest.approx(0.05, abs=1e-6) if bound else step > 1


def test_a_swarm_stops_at_its_target():
    assert [len(h) for h in solved(target=0.2).history] == [1, 1, 1]


def test_the_last_swarm_moves_every_layer_and_never_loses(flights):
    before, after = solved(final_iterations=0), solved(final_iterations=5)
    assert after.history[:2] == before.history
    assert after.history[2][-1] > flights[-1][0][1][0].accuracy  # the particle with no change
    for old, new in zip(before.hidden, after.hidden, strict=True):
        assert not torch.allclose(old.weight, new.weight)


def test_wide_layers_can_be_left_out():
    assert len(solved((6, 50, 6), swarm_width=10, final_iterations=0).history) == 1
    with pytest.raises(ValueError, match="swarm_width=4"):
        solved(swarm_width=4)


def test_batches_and_threads_do_not_change_the_result(monkeypatch):
    whole = solved()
    monkeypatch.setitem(swarms._BATCH_CELLS, "cpu", 8000)
    np.testing.assert_allclose(solved()(X), whole(X), atol=1e-6)
