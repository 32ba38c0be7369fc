"""Predictions from the file that `manyhead export --format compact` writes.

This folder is also installed alone, as `manyhead_runtime`. So its imports are relative, and it
needs nothing but NumPy. docs/compact-format.md describes the file, and every step taken here.
"""

from .container import ModelError
from .model import Model, load

__all__ = ["Model", "ModelError", "load"]
