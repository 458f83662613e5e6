"""Run code that nobody has reviewed."""
