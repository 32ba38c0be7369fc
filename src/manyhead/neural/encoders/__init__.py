"""The encoders, one to a file."""
