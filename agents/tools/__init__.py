"""What a task can do besides write."""
