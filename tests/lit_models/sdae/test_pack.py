"""Packs against the same networks trained one by one with torch.nn, autograd and torch.optim."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from lit_models import SDAE, training
from lit_models.model.network import forward
from lit_models.sdae import fitting, stages, updates
from lit_models.sdae.draws import Noise
from lit_models.sdae.feed import Rows
from lit_models.sdae.settings import Member, Recipe
from lit_models.training.clock import Clock

FUNCTIONS = {"sigmoid": torch.sigmoid, "relu": torch.relu, "silu": functional.silu}


def table(rows, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.random((rows, 6))
    return x, (x[:, 0] + x[:, 1] > 1).astype(np.int64) + (x[:, 2] > 0.7)


def pack_of(members, recipe, classes=3, padded=False):
    lists = {name: [getattr(member, name) for member in members] for name in vars(members[0])}
    shared = vars(recipe) | {"noise_seed": recipe.seed}
    return SDAE(6, classes, **shared | lists, padded=padded)


def train(pack, tables, steps, batch_size, device="cpu", clock=None):
    schedule = fitting.Schedule(steps, batch_size)
    fitting.fit_in_bursts(pack, [Rows(*t) for t in tables], schedule, device, clock or Clock())


def linear(layer, m):
    dense = layer.dense(m, "linear")
    module = nn.Linear(*dense.weight.shape, dtype=torch.float64)
    module.load_state_dict(
        {"weight": torch.tensor(dense.weight.T), "bias": torch.tensor(dense.bias)}
    )
    return module


def train_alone(net, m, rows, steps, batch_size):
    """Member `m`, from the pack's initial weights and with its random numbers."""
    member, recipe, depth = net.members[m], net.recipe, net.depth
    *encoders, head = [linear(layer, m) for layer in net.layers]
    decoders = [linear(layer, m) for layer in net.decoders]
    act = FUNCTIONS[recipe.activation]
    weight = recipe.class_weight and torch.tensor(recipe.class_weight, dtype=torch.float64)

    def draws(stage, use, step, like, normal):
        columns = like.new_empty(1, 1 + like.shape[1], batch_size)
        noise = Noise(recipe.seed, stage << 16 | use, normal=normal)(step, columns)
        return noise[0, 1:, : len(like)].T

    def loss(stage, step, x, y, given):
        target = y[:, None] if net.n_classes is None else functional.one_hot(y, 3).to(x)
        own = given if weight is None else given * weight[y]
        if stage > depth:
            partner = (torch.arange(len(y)) - 1 - step * 7919 % (batch_size - 1)) % batch_size
            part = Noise(recipe.seed, stage << 16 | depth + 1, normal=False)(
                step, x.new_empty(1, 1, batch_size)
            )
            part = member.mixup * (part[0, 0, : len(y)] ** 3 * (partner < len(y)))[:, None]
            x, target = (v + part * (v[partner % len(y)] - v) for v in (x, target))
            x = x + member.finetune_noise * draws(stage, 0, step, x, True)
            for i, encoder in enumerate(encoders):
                x = act(encoder(x))
                x = (
                    x
                    * (draws(stage, i + 1, step, x, False) >= member.dropout)
                    / (1 - member.dropout)
                )
        else:
            for encoder in encoders[:stage]:
                x = act(encoder(x)).detach()
        if stage >= depth:
            if net.n_classes is None:
                return own @ (head(x) - target)[:, 0] ** 2 / 2 / own.sum()
            return own @ functional.cross_entropy(head(x), target, reduction="none") / own.sum()
        if recipe.noise_kind == "mask":
            z = encoders[stage](x * (draws(stage, 0, step, x, False) >= member.noise))
        else:
            z = encoders[stage](x + member.noise * draws(stage, 0, step, x, True))
        out, error = decoders[stage](act(z)), functional.mse_loss
        if recipe.decoder == "sigmoid" and (stage == 0 or recipe.activation == "sigmoid"):
            out = out.sigmoid()
            error = functional.binary_cross_entropy if recipe.reconstruction == "bce" else error
        target = torch.distributions.Bernoulli(z.new_tensor(recipe.sparsity_target))
        kl = torch.distributions.kl_divergence(
            target, torch.distributions.Bernoulli(given @ z.sigmoid() / given.sum())
        )
        return (
            given @ error(out, x, reduction="none").mean(1) / given.sum()
            + member.sparsity * kl.sum()
        )

    x, y, given = map(torch.from_numpy, [*rows, np.ones(len(rows[1]))][:3])
    for stage, modules in enumerate(
        [*zip(encoders, decoders, strict=True), [head], [*encoders, head]]
    ):
        groups = [
            {"params": [module.weight for module in modules], "weight_decay": member.weight_decay},
            {"params": [module.bias for module in modules], "weight_decay": 0},
        ]
        adam = torch.optim.AdamW(groups)
        rng = np.random.default_rng([member.seed, stage])
        order = np.concatenate([rng.permutation(len(y)) for _ in range(steps[stage] + 1)])
        for step in range(steps[stage]):
            start = (step // 250 * 50 + step % 50) * batch_size  # 50 batches serve five times
            batch = order[start:][:batch_size] if len(y) > batch_size else slice(None)
            for group in adam.param_groups:
                group["lr"] = member.lr * recipe.rate(step / steps[stage])
            adam.zero_grad()
            loss(stage, step, x[batch], y[batch], given[batch]).backward()
            adam.step()
    return [*encoders, head]


def check(members, recipe, tables, steps, batch_size, device="cpu", classes=3):
    pack = pack_of(members, recipe, classes, padded=True).double()
    net = pack.net
    expected = [train_alone(net, m, rows, steps, batch_size) for m, rows in enumerate(tables)]
    train(pack, tables, steps, batch_size, device)
    for m, modules in enumerate(expected):
        for dense, module in zip(net.dense_layers(m), modules, strict=True):
            np.testing.assert_allclose(dense.weight.T, module.weight.detach(), atol=1e-7)
            np.testing.assert_allclose(dense.bias, module.bias.detach(), atol=1e-7)


MEMBERS = [
    Member(hidden_sizes=(9, 4), lr=0.01, noise=0.3, sparsity=0.01),
    Member(
        hidden_sizes=(3, 7), lr=0.003, noise=0.0, weight_decay=0.5, dropout=0.2, mixup=0.5, seed=1
    ),
    Member(hidden_sizes=(5, 5), lr=0.02, noise=0.1, sparsity=0.1, finetune_noise=0.2, seed=2),
]
TABLES = [table(30), table(27, seed=1), table(19, seed=2)]


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda:0", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("batch_size", [30, 20])
def test_members_end_as_if_trained_alone(device, batch_size):
    check(MEMBERS, Recipe(), TABLES, [60, 60, 260, 60], batch_size, device)


class RunAgain:
    """Stands in for a CUDA graph."""

    def __init__(self, work):
        self.replay = work
        work()


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda:0", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("batch_size", [30, 8])
@pytest.mark.parametrize("classes", [3, None])
def test_replayed_updates_match_autograd(device, batch_size, classes, monkeypatch):
    if device == "cpu":
        monkeypatch.setattr(updates, "direct", updates.replayed)
        monkeypatch.setattr(updates, "Graph", RunAgain)
    tables = [(x, y if classes else x[:, 0] * x[:, 1], x[:, 5] + 0.1) for x, y in TABLES]
    recipe = Recipe(activation="silu", schedule="cosine")
    check(MEMBERS, recipe, tables, [4, 4, 4, 55], batch_size, device, classes=classes)


@pytest.mark.parametrize("product", [torch.bmm, stages.numpy_product])
def test_either_library_may_multiply(product, monkeypatch):
    monkeypatch.setattr(stages, "product_for", lambda device: product)
    check(MEMBERS, Recipe(activation="silu"), TABLES, [3, 3, 3, 3], 30)


@given(
    st.lists(st.tuples(st.integers(1, 7), st.integers(1, 7)), min_size=1, max_size=3),
    st.sampled_from(list(FUNCTIONS)),
    st.sampled_from(["mask", "gaussian"]),
    st.sampled_from([("linear", "mse"), ("sigmoid", "mse"), ("sigmoid", "bce")]),
    st.sampled_from(["constant", "cosine"]),
    st.sampled_from([None, (1.0, 3.0, 0.5)]),
    st.sampled_from([8, 30]),
)
def test_every_recipe_matches_autograd(widths, activation, noise, output, schedule, weights, size):
    members = [
        Member(**vars(member) | {"hidden_sizes": sizes})
        for member, sizes in zip(MEMBERS[1:], zip(*widths, strict=True), strict=True)
    ]
    recipe = Recipe(
        activation=activation,
        noise_kind=noise,
        decoder=output[0],
        reconstruction=output[1],
        schedule=schedule,
        class_weight=weights,
        seed=5,
    )
    check(members, recipe, TABLES[:2], [3] * (len(widths) + 2), size)


@pytest.mark.parametrize("classes", [3, None])
@pytest.mark.parametrize("batch_size", [30, 8])
def test_weighted_rows_and_quantities_match_autograd(classes, batch_size):
    tables = [(x, y if classes else x[:, 0] * x[:, 1], x[:, 5] + 0.1) for x, y in TABLES]
    check(MEMBERS, Recipe(activation="silu"), tables, [4] * 4, batch_size, classes=classes)


def test_members_that_share_their_dropout_match_autograd():
    members = [Member(**vars(member) | {"dropout": 0.3}) for member in MEMBERS]
    check(members, Recipe(activation="silu"), TABLES, [2, 2, 2, 6], 8)


def test_tied_layers_begin_at_rest_and_train_as_if_alone():
    net = pack_of(MEMBERS, Recipe(init="tied"), padded=True).net
    for m in range(len(MEMBERS)):
        first, second, top, bottom = net.autoencoder(m)
        np.testing.assert_allclose(bottom.weight, 8 * first.weight.T)
        np.testing.assert_allclose(top.weight, 8 * second.weight.T)
        middle = np.zeros((1, 6), np.float32)
        np.testing.assert_allclose(forward([first, second], middle), 0.5, atol=1e-6)
        np.testing.assert_allclose(forward([first, second, top, bottom], middle), 0, atol=1e-3)
        assert not net.dense_layers(m)[-1].weight.any()
    check(MEMBERS, Recipe(init="tied"), TABLES, [3] * 4, 30)
    with pytest.raises(ValueError, match="needs activation='sigmoid'"):
        SDAE(6, 3, activation="relu", init="tied")


def test_an_orthogonal_autoencoder_begins_as_the_identity_and_trains_as_if_alone():
    members = [Member(hidden_sizes=sizes, noise=0.1, sparsity=0.01) for sizes in [(6, 9), (20, 24)]]
    recipe, x = Recipe(init="orthogonal"), 2 * table(30)[0] - 1
    net = pack_of(members, recipe, padded=True).net
    for m in range(len(members)):
        first = net.dense_layers(m)[0].weight
        gram = first @ first.T
        np.testing.assert_allclose(gram / gram[0, 0], np.eye(6), atol=1e-5)
        np.testing.assert_allclose(forward(net.autoencoder(m), x), x, atol=0.1)
        assert not net.dense_layers(m)[-1].weight.any()
    check(members, recipe, TABLES[:2], [3] * 4, 30)
    deep, tied = (SDAE(6, 3, (8, 8, 8), init=init) for init in ("orthogonal", "tied"))
    np.testing.assert_array_equal(deep.dense_layers()[1].weight, tied.dense_layers()[1].weight)


def test_a_diverging_member_harms_no_other():
    def trained(lr):
        members = [Member(hidden_sizes=(9, 4), lr=lr), *MEMBERS[1:]]
        pack = pack_of(members, Recipe(activation="silu"))
        train(pack, TABLES, [20] * 4, 30)
        return pack.net.layers[0].weight.detach()

    wild, tame = trained(1e30), trained(0.01)
    assert not wild[0].isfinite().all()
    assert torch.equal(wild[1:], tame[1:])


def test_a_hurried_training_passes_through_every_stage():
    pack, fresh, clock = pack_of(MEMBERS, Recipe()), pack_of(MEMBERS, Recipe()), Clock(0)
    train(pack, TABLES, [10**6] * 4, 30, clock=clock)
    assert clock.hurried
    assert not any(map(torch.equal, pack.parameters(), fresh.parameters()))


class OnlyOnTheDevice(TorchDispatchMode):
    """Meta tensors stand in for a GPU's. They hold no values, so waiting for one fails too."""

    calls = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        devices = {t.device.type for t in tree_leaves((args, kwargs)) if torch.is_tensor(t)}
        assert len(devices) <= 1, f"{function} mixes devices"
        self.calls += devices == {"meta"}
        return function(*args, **(kwargs or {}))


@pytest.mark.parametrize("batch_size", [30, 8])
@pytest.mark.parametrize("recipe", [Recipe(), Recipe(activation="silu", noise_kind="gaussian")])
def test_no_tensor_is_made_on_the_wrong_device(recipe, batch_size, monkeypatch):
    watch = OnlyOnTheDevice()

    def fit(module, loader, device, max_epochs, barebones):
        optimizers = [module.to("meta").configure_optimizers()]
        module.trainer = SimpleNamespace(optimizers=optimizers, callbacks=[])
        module.configure_callbacks()
        with watch:
            for epoch in range(max_epochs):
                loader.set_epoch(epoch)
                module.progress.stage = epoch
                for burst in loader:
                    module.training_step(burst)

    monkeypatch.setattr(training, "fit", fit)
    train(pack_of(MEMBERS, recipe), TABLES, [2] * 4, batch_size)
    assert watch.calls > 100
