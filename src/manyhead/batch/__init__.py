"""`predict` and `embed` over files and folders."""
