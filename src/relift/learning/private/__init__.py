"""Learn a generative model from released values alone."""
