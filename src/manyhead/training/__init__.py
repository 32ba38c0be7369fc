"""From data and settings to a trained model. The family comes from `model.registry`."""
