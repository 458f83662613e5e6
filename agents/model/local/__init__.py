"""A small model on this machine's CPU, for trying Taskthread without an account."""

from agents.model.local.adapter import DEFAULT_LOCAL_MODEL, LocalModel
from agents.model.local.prompt import LocalModelError

__all__ = ["DEFAULT_LOCAL_MODEL", "LocalModel", "LocalModelError"]
