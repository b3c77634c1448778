import gc

import pytest

import lit_models

SEARCH = {"n_trials": 2, "n_particles": 2, "cv": 2, "ensemble": 1}
SMALL = {
    "SDAEClassifier": {},
    "PSOSDAEClassifier": SEARCH,
    "MLELMClassifier": {"hidden_sizes": (8, 16)},
    "PSOMLELMClassifier": {"hidden_sizes": (8, 16)},
    "TunedMLELMClassifier": SEARCH,
}
CASES = [(name, {}) for name, options in SMALL.items() if options is not SEARCH]
CASES += [
    (name, {"n_jobs": n_jobs})
    for name, options in SMALL.items()
    for n_jobs in (1, 2)
    if options is SEARCH
]


@pytest.fixture(params=CASES, ids=str)
def estimator(request, short_training):
    """Each estimator in turn; a search on one worker and on two."""
    name, options = request.param
    return getattr(lit_models, name)(**SMALL[name], **options, random_state=0)


@pytest.fixture
def no_collector():
    gc.disable()
    yield
    gc.enable()
