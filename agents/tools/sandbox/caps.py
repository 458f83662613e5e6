"""How much one command may use, and how many may run at once."""

import os
from dataclasses import dataclass

MB = 2**20
_MACHINE_MEMORY = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


@dataclass(frozen=True, slots=True)
class Caps:
    seconds: float = 300
    memory: int = min(2048 * MB, _MACHINE_MEMORY // 4)
    processes: int = 256  # threads count too
    disk: int = 1024 * MB  # for the whole workspace
    files: int = 50_000
    output: int = 1024 * MB

    @property
    def at_once(self) -> int:
        """Commands that all reach their cap still leave a quarter of the machine's memory."""
        return max(1, min(16, _MACHINE_MEMORY * 3 // 4 // self.memory))
