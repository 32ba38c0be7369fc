"""What all families of models share: answers from scores, calibration, and the folder on disk."""
