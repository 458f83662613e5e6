"""Runs as rows: their tables, their transitions, and the jobs that move them on."""
