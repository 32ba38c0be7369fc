"""The task's loss, and the papers' further ones."""
