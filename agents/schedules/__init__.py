"""Recurring objectives: when they are due, and what became of their firings."""
