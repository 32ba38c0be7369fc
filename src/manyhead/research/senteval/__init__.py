"""SentEval: how well a frozen encoder serves other tasks."""
