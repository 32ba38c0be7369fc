"""Public data sets: where they are, and how they become folders that `train` reads."""
