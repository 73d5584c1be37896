import sys

import pytest


@pytest.fixture(autouse=True)
def _close_figures():
    """For doctests too. Matplotlib warns once many figures are open."""
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
