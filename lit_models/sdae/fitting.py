"""`Trainer.fit` for an SDAE on tables in memory, as the search and the estimators call it."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import torch

from lit_models import training
from lit_models.model import Dense
from lit_models.model.network import forward
from lit_models.sdae.feed import Burst, Feed, Rows
from lit_models.sdae.module import SDAE
from lit_models.sdae.settings import Member, Recipe
from lit_models.training.clock import Clock

# A burst costs Lightning as much as a few updates. A training with a time limit has short ones,
# since it keeps up by skipping whole bursts.
_BURST_UPDATES, _UNHURRIED_UPDATES = 50, 250
_BURST_WORK = 1_000_000_000  # multiplications; keeps a burst short enough to interrupt
_COMPARED_ROWS, _AGREEMENT = 64, 1e-3  # between a subclass and the layers that it gives
# From an epoch to its batches, each with the share of the training that it completes.
_Batches = Callable[[int], Iterator[tuple[Any, float]]]


class Schedule(NamedTuple):
    steps: tuple[int, ...]  # the updates of each stage; all layers pretrain equally long
    batch_size: int


def train_networks(
    kind: type[SDAE],
    n_classes: int | None,
    members: Sequence[Member],
    recipe: Recipe,
    tables: Sequence[Rows],
    schedule: Schedule,
    *,
    own: dict[str, Any],
    device: str,
    clock: Clock,
) -> list[list[Dense]]:
    """Train `members[m]` on `tables[m]`. A subclass trains alone, with its `own` arguments."""
    shared = vars(recipe) | own
    shared["noise_seed"] = shared.pop("seed")
    n_features = tables[0].x.shape[1]
    if kind is SDAE:
        lists: dict[str, Any] = {
            name: [vars(m)[name] for m in members] for name in vars(members[0])
        }
        pack = SDAE(n_features, n_classes, **lists, **shared, padded=True)
        fit_in_bursts(pack, tables, schedule, device, clock)
        return [pack.dense_layers(m) for m in range(len(members))]
    (member,), (table,) = members, tables
    if "init" not in own:  # a subclass decides its initial weights, and need not take the argument
        del shared["init"]
    with training.own_random_state(member.seed, device):
        module = kind(n_features, n_classes, **vars(member), **shared)
        fit_in_batches(module, table, schedule, device, clock)
    return [_checked_layers(module, table.x[:_COMPARED_ROWS])]


def train_autoencoders(
    member: Member,
    recipe: Recipe,
    tables: Sequence[np.ndarray],
    steps: int,
    batch_size: int,
    device: str,
) -> list[list[Dense]]:
    """Pretraining alone, of one network for each table of scaled rows, as one pack."""
    shared = vars(recipe) | vars(member)
    shared |= {"seed": [member.seed] * len(tables), "noise_seed": recipe.seed}
    pack = SDAE(tables[0].shape[1], None, **shared, padded=True)
    unlabelled = [Rows(x, np.zeros(len(x), x.dtype)) for x in tables]
    schedule = Schedule((*[steps] * len(member.hidden_sizes), 0, 0), batch_size)
    fit_in_bursts(pack, unlabelled, schedule, device, Clock())
    return [pack.net.autoencoder(m) for m in range(len(tables))]


def fit_in_bursts(
    pack: SDAE, tables: Sequence[Rows], schedule: Schedule, device: str, clock: Clock
) -> None:
    """Each stage is one epoch."""
    feed = Feed(pack.net, tables, schedule.batch_size)
    work = schedule.batch_size * sum(layer.weight.numel() for layer in pack.net.layers)
    longest = _BURST_UPDATES if clock.is_limited else _UNHURRIED_UPDATES
    length = int(np.clip(_BURST_WORK // work, 1, longest))
    totals = [total for total in schedule.steps if total]

    def bursts(epoch: int) -> Iterator[tuple[Burst, float]]:
        for start in range(0, totals[epoch], length):
            steps = range(start, min(start + length, totals[epoch]))
            done = (sum(totals[:epoch]) + steps.stop) / sum(totals)
            yield Burst(feed, steps, totals[epoch]), done

    epochs = [min(total, 1) for total in schedule.steps]
    _fit(pack, _Paced(bursts, epochs, clock), epochs, device)


def fit_in_batches(
    module: SDAE, table: Rows, schedule: Schedule, device: str, clock: Clock
) -> None:
    """Ordinary batches and epochs, on which a subclass's hooks and schedulers rely."""
    arrays = [a.astype(table.x.dtype) if a.dtype.kind == "f" else a for a in table if a is not None]
    tensors = [torch.from_numpy(array).to(device) for array in arrays]
    count = math.ceil(len(table.y) / schedule.batch_size)
    epochs = [math.ceil(total / count) for total in schedule.steps]
    seed = module.net.members[0].seed

    def batches(epoch: int) -> Iterator[tuple[Any, float]]:
        order = np.random.default_rng([seed, epoch]).permutation(len(table.y))
        # Equal parts: a last batch of a few rows would move the weights as far as any other.
        for i, rows in enumerate(torch.from_numpy(order).to(device).tensor_split(count)):
            yield [tensor[rows] for tensor in tensors], (epoch + (i + 1) / count) / sum(epochs)

    _fit(module, _SizedPaced(batches, epochs, clock, count), epochs, device)


def _fit(module: SDAE, loader: Iterable[Any], epochs: Sequence[int], device: str) -> None:
    module.hparams.update(
        pretrain_epochs=epochs[0], softmax_epochs=epochs[-2], finetune_epochs=epochs[-1]
    )
    if sum(epochs):
        with np.errstate(all="ignore"):  # a member may diverge
            training.fit(
                module,
                loader,
                device=device,
                max_epochs=sum(epochs),
                barebones=type(module) is SDAE,
            )


class _Paced:
    """A loader that skips batches to keep up with the clock. So a hurried training still passes
    through every stage and the whole schedule."""

    def __init__(self, batches: _Batches, epochs: Sequence[int], clock: Clock) -> None:
        self.batches, self.clock, self.epoch = batches, clock, 0
        self.stage_starts = set(accumulate(epochs, initial=0))

    @property
    def sampler(self) -> Any:
        """Lightning tells a loader's sampler the epoch."""
        return self

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __iter__(self) -> Iterator[Any]:
        for i, (batch, done) in enumerate(self.batches(self.epoch)):
            if self.clock() <= done or (i == 0 and self.epoch in self.stage_starts):
                yield batch
            else:
                self.clock.hurried = True


class _SizedPaced(_Paced):
    def __init__(self, batches: _Batches, epochs: Sequence[int], clock: Clock, length: int) -> None:
        super().__init__(batches, epochs, clock)
        self.length = length

    def __len__(self) -> int:
        return self.length


def _checked_layers(module: SDAE, x: np.ndarray) -> list[Dense]:
    layers = module.dense_layers()
    with torch.no_grad(), np.errstate(all="ignore"):
        own, exported = module.cpu().eval()(torch.from_numpy(x)).numpy(), forward(layers, x)
        # NaN counts as agreement: a diverged network is a failed trial, and no mistake.
        scale = _AGREEMENT * (1 + np.abs(own).max())
        differs = own.shape != exported.shape or np.abs(own - exported).max() > scale
    if differs:
        raise ValueError(
            f"{type(module).__name__}.forward computes something else than its dense_layers(), "
            "which are what is scored and saved. Override dense_layers to match."
        )
    return layers
