"""Slack in: messages, reactions, buttons, and catching up on what was missed."""
