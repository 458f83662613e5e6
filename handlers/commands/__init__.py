"""The slash command `/taskthread`."""
