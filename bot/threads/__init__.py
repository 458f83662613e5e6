"""Renders notices for Slack and delivers them."""
