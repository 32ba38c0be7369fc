"""Writing tables a batch at a time, so that text stays text wherever it is opened."""
