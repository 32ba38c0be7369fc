"""The contextual word vectors of 2017 and 2018, read from their published files."""
