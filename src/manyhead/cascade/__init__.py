"""The `cascade` family: `fast`, and a pretrained encoder for the rows that it is unsure of."""
