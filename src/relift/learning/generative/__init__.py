"""Learn the generative multinet: first a blueprint, then a conditional for each of its terms."""
