"""Tools that a model writes, proves with a test, and leaves to its channel."""
