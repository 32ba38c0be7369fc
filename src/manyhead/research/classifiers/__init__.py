"""Small networks that are trained on a frozen encoder's vectors, in order to measure it."""
