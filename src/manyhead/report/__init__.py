"""One HTML page of findings, which needs no network. It needs the `report` extra."""
