"""From tables to tasks: their columns, labels and folds."""
