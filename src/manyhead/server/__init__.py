"""`manyhead serve`: a model behind HTTP."""
