"""Start-up stays light, and the public names exist."""

import ast
import importlib
import subprocess
import sys
from pathlib import Path

import pytest

import quantour as qt

FRONT = {"matplotlib", "plotly", "sklearn", "dask"}
FAMILIES = ["charts", "depth", "geometry", "peeling", "quantiles", "regression", "solver", "tables"]


def loaded_by(code):
    script = f"import sys\ntry:\n    {code}\nfinally:\n    print(*sys.modules, file=sys.stderr)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    return set(done.stderr.split())


@pytest.mark.parametrize(
    "code", ["import quantour", "from quantour.cli.app import main; main(['screen', '--help'])"]
)
def test_import_and_help_load_nothing_heavy(code):
    assert not loaded_by(code) & (FRONT | {"numpy", "numba", "pandas", "scipy"})


def test_the_methods_load_no_front_library():
    code = "from quantour import growth_chart, envelope, peel_hulls, quantile_regression, depth_quantile"
    assert not loaded_by(code) & FRONT


def test_lower_layers_import_the_front_only_inside_methods():
    for family in FAMILIES:
        for path in (Path(qt.__file__).parent / family).rglob("*.py"):
            imports = [
                node.module for node in ast.parse(path.read_text()).body if isinstance(node, ast.ImportFrom)
            ]
            assert not [name for name in imports if name.startswith(("quantour.plots", "quantour.report"))], (
                path
            )


@pytest.mark.parametrize("package", ["quantour", *(f"quantour.{family}" for family in FAMILIES)])
def test_every_public_name_resolves(package):
    module = importlib.import_module(package)
    assert all(getattr(module, name) is not None for name in module.__all__)
