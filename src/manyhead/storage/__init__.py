"""Atomic writes, the Hugging Face hub, and checked access to saved arrays."""
