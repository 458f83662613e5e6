"""Loopback stand-ins for the remote services."""
