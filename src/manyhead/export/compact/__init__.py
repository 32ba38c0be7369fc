"""The compact export: one small file for the runtimes. docs/compact-format.md describes it."""
