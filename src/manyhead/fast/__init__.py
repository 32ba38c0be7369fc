"""The default family: linear heads and small pair networks over a static table, without PyTorch."""
