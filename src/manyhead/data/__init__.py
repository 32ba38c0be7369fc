"""From files and frames to labelled examples."""
