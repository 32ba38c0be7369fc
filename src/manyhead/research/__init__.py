"""Experiments that train many models and set their scores side by side."""
