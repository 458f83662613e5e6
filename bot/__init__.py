"""The process: command line, settings, wiring, and what people are shown."""
