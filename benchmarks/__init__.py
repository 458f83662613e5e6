"""Measurements of Taskthread. They are run from a clone, and are not installed."""
