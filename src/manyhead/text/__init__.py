"""From text to words to vectors."""
