"""Better labels: finding wrong ones, near-duplicates and neighbours."""
