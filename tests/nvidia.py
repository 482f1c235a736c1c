"""NVIDIA's packages that work without a GPU. `make test` installs them, and in CI a missing one is a failure."""

import importlib
import os

import pytest


def needs(module):
    return importlib.import_module(module) if os.environ.get("CI") else pytest.importorskip(module)
