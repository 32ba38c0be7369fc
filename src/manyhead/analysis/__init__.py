"""Which data sets help each other."""
