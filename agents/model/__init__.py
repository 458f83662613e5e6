"""Calling a model: the wire, retries, prices and budgets."""
