"""Static embeddings: one pretrained vector for each subword."""
