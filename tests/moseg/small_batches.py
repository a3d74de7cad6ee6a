"""A third of the voxels a step, so that the suite fits its time. As a script, this is `moseg` with such batches."""

import runpy
from contextlib import contextmanager
from dataclasses import replace

import pytest

from moseg.planning import planner


@contextmanager
def small_batches():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(planner, "_BATCH", (2, 12))
        patch.setattr(planner, "_BUDGETS", _SMALL_BUDGETS)
        yield


_SMALL_BUDGETS = {
    (size, dims): replace(budget, step_voxels=budget.step_voxels // 3) if size == "small" else budget
    for (size, dims), budget in planner._BUDGETS.items()
}

if __name__ == "__main__":
    with small_batches():
        runpy.run_module("moseg", run_name="__main__")
