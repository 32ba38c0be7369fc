"""SentEval, the probes, and the experiments of the two papers."""
