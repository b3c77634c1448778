"""A fit leaves the calling program as it found it."""

import logging
import os
import pickle
import random
import signal
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from sklearn.base import clone
from sklearn.datasets import load_iris
from threadpoolctl import threadpool_info, threadpool_limits

from lit_models import training
from lit_models.training.lightning import pl

X, Y = load_iris(return_X_y=True)
WAIT = 60


def on_a_new_thread(function):
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(function).result()


def random_state():
    numpy_state = pickle.dumps(np.random.get_state())  # noqa: NPY002
    return random.getstate(), numpy_state, torch.get_rng_state().tolist()


def draw():
    return random.random(), np.random.rand(), torch.rand(()).item()  # noqa: NPY002


def settings():
    loggers = logging.root.manager.loggerDict.items()
    return {
        "random": random_state(),
        "levels": {name: log.level for name, log in loggers if getattr(log, "level", 0)},
        "signals": {number: signal.getsignal(number) for number in signal.valid_signals()},
        "threads of later threads": on_a_new_thread(torch.get_num_threads),
        "denormals": np.float32(1e-38) / np.float32(100) > 0,
        "deterministic": torch.are_deterministic_algorithms_enabled(),
        "cudnn": (torch.backends.cudnn.benchmark, torch.backends.cudnn.deterministic),
        "anomalies": torch.is_anomaly_enabled(),
        "environment": dict(os.environ),
    }


def state():
    loggers = logging.root.manager.loggerDict.items()
    return settings() | {
        "warnings": list(warnings.filters),
        "filters": {name: list(log.filters) for name, log in loggers if getattr(log, "filters", 0)},
        "threads": torch.get_num_threads(),
        "pools": {pool["filepath"]: pool["num_threads"] for pool in threadpool_info()},
    }


@pytest.fixture(autouse=True)
def a_program_with_settings_of_its_own(monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "4")
    monkeypatch.setenv("PL_GLOBAL_SEED", "7")
    monkeypatch.setattr(torch.backends.cudnn, "benchmark", True)
    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    # From a thread that ends, or threadpoolctl would let no other change the count.
    limits = on_a_new_thread(lambda: threadpool_limits(2, "blas"))
    yield
    on_a_new_thread(limits.restore_original_limits)
    torch.set_num_threads(threads)


class Calls(pl.LightningModule):
    """Calls `during` in its training step."""

    def __init__(self, during):
        super().__init__()
        self.during = during
        self.weight = torch.nn.Parameter(torch.zeros(()))

    def training_step(self, batch, index):
        self.during()
        self.log("weight", self.weight)  # Lightning warns that it logs nothing
        return self.weight * 1

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters())


def test_every_estimator_leaves_the_program_alone(estimator):
    before = state()
    estimator.fit(X, Y)
    assert state() == before


def test_no_estimator_sets_a_log_level_even_for_a_moment(estimator, monkeypatch):
    changed = []
    with monkeypatch.context() as patch:
        patch.setattr(logging.Logger, "setLevel", lambda log, level: changed.append(log.name))
        estimator.fit(X, Y)
    assert changed == []


def test_a_fit_that_fails_leaves_the_program_alone(estimator, monkeypatch):
    monkeypatch.setattr(pl.LightningModule, "zero_grad", lambda self: 1 / 0)
    before = state()
    with pytest.raises(ZeroDivisionError):
        estimator.fit(X, Y)
    assert state() == before


def test_fits_on_two_threads_give_the_answer_of_one(estimator):
    def fit(_):
        return clone(estimator).fit(X, Y)

    def answer(model):
        return getattr(model, "predict_proba", model.predict)(X)

    expected = answer(fit(None))
    before = state()
    with ThreadPoolExecutor(2) as threads:
        models = list(threads.map(fit, range(2)))
    assert state() == before
    np.testing.assert_array_equal([answer(model) for model in models], [expected, expected])


def test_nothing_is_changed_even_during_a_fit():
    during = []
    with torch.autograd.set_detect_anomaly(True), training.one_thread():
        before = settings()
        training.fit(Calls(lambda: during.append(settings())), [0])
    assert during == [before]
    assert before["threads of later threads"] == 2


def test_a_fit_is_silent_but_other_threads_are_heard(caplog, recwarn, capfd):
    def speak():
        pl.utilities.rank_zero_info("from the program")
        warnings.warn_explicit("from the program", UserWarning, "", 1, f"{pl.__name__}.trainer")

    logger = logging.getLogger(pl.__name__)
    logger.addHandler(caplog.handler)
    try:
        training.fit(Calls(lambda: None), [0])
        assert capfd.readouterr() == ("", "")
        training.fit(Calls(lambda: on_a_new_thread(speak)), [0])
    finally:
        logger.removeHandler(caplog.handler)
    assert set(caplog.messages) == {"from the program"}
    assert [str(warning.message) for warning in recwarn] == ["from the program"]


def test_what_another_thread_sets_during_a_fit_stays(caplog):
    changed = {}

    def change():
        warnings.filterwarnings("error", "mine")
        caplog.set_level(logging.WARNING, pl.__name__)
        draw()
        changed.update(settings())

    filters = list(warnings.filters)
    training.fit(Calls(lambda: on_a_new_thread(change)), [0])
    assert settings() == changed
    assert warnings.filters[0][1].pattern == "mine"
    assert warnings.filters[1:] == filters


def test_ctrl_c_stays_what_it_was():
    def interrupt():
        raise KeyboardInterrupt(signal.SIGTERM)

    before = state()
    for call in (lambda fit: fit(), on_a_new_thread):
        with pytest.raises(KeyboardInterrupt) as raised:
            call(lambda: training.fit(Calls(interrupt), [0]))
        assert raised.value.args == (signal.SIGTERM,)
    assert state() == before


def test_one_thread_may_be_left_in_any_order():
    entered, first_left = threading.Event(), threading.Event()

    def second():
        with training.one_thread():
            entered.set()
            first_left.wait(WAIT)
            inside = {torch.get_num_threads(), *(pool["num_threads"] for pool in threadpool_info())}
        return inside, torch.get_num_threads()

    before = state()
    with ThreadPoolExecutor(1) as thread:
        with training.one_thread():
            counts = thread.submit(second)
            entered.wait(WAIT)
        first_left.set()
    assert counts.result() == ({1}, 2)
    assert state() == before


def test_own_random_state_seeds_and_restores_on_any_thread():
    def draws(seed):
        with training.own_random_state(seed):
            return [draw() for _ in range(200)]

    before = random_state()
    alone = [draws(seed) for seed in range(4)]
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(draws, range(4))) == alone
    with pytest.raises(ZeroDivisionError), training.own_random_state(2**40):
        draw()
        raise ZeroDivisionError
    assert random_state() == before
    assert alone[3][0] == (
        random.Random(3).random(),
        np.random.RandomState(3).rand(),
        torch.rand((), generator=torch.Generator().manual_seed(3)).item(),
    )


@pytest.mark.gpu
def test_own_random_state_covers_the_gpu():
    def draws():
        with training.own_random_state(0, "cuda:0"):
            return torch.rand(3, device="cuda:0").tolist()

    before = torch.cuda.get_rng_state(0)
    assert draws() == draws()
    assert torch.equal(torch.cuda.get_rng_state(0), before)
