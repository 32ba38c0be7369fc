"""Measurements of manyhead beside its peers. Run `python -m benchmarks --help`."""
