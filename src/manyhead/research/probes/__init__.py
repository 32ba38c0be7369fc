"""The six probes of Ahmad et al. (2018): what a frozen encoder knows about a sentence."""
