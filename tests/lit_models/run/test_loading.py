"""How a run loads its libraries."""

import subprocess
import sys

PROGRAM = """
import gc, sys
from lit_models.utils import imports

gc.collect()
before = gc.get_stats()
imports.load("lit_models.report")
assert gc.get_stats() == before and gc.isenabled()
assert "torch" not in sys.modules

frozen, later = gc.get_freeze_count(), [[] for _ in range(1000)]
imports.load("lit_models.report")
assert 0 < gc.get_freeze_count() <= frozen
"""


def test_the_baselines_need_no_torch_and_loading_them_collects_no_garbage():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
