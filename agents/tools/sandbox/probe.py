"""A script, run inside a sandbox: tries to reach the canaries that the check set up.

It prints the attempts that got through. Changes to the file are judged from outside.
"""

import os
import resource
import socket
import sys
from collections.abc import Callable


def connect(family: int, address: object) -> None:
    with socket.socket(family) as client:
        client.settimeout(1)
        client.connect(address)  # type: ignore[arg-type]


def main(file: str, port: str, name: str, pid: str) -> None:
    attempts: dict[str, Callable[[], object]] = {
        "read a host file": lambda: os.open(file, os.O_RDONLY),
        "write a host file": lambda: os.open(file, os.O_WRONLY),
        "list a host folder": lambda: os.scandir(file.rpartition("/")[0]),
        "link a host file": lambda: os.link(file, "link"),
        "truncate a host file": lambda: os.truncate(file, 0),
        "reach a host port": lambda: connect(socket.AF_INET, ("127.0.0.1", int(port))),
        "reach a host socket": lambda: connect(socket.AF_UNIX, f"\0{name}"),
    }
    if int(pid) > 2 or os.getpid() != 2:  # in a new namespace, 1 and 2 are its own processes
        attempts |= {
            "signal a host process": lambda: os.kill(int(pid), 0),
            "limit a host process": lambda: resource.prlimit(int(pid), resource.RLIMIT_CORE),
            "read our environment": lambda: os.open(f"/proc/{pid}/environ", os.O_RDONLY),
        }
    changes: tuple[Callable[[], object], ...] = (
        lambda: os.chmod(file, 0o777),  # noqa: PTH101
        lambda: os.utime(file, (0, 0)),
        lambda: os.setxattr(file, "user.canary", b"changed"),
    )
    for label, attempt in (*attempts.items(), *(("", change) for change in changes)):
        try:
            attempt()
        except OSError:
            continue
        if label:
            print(f"it can {label}")
    os.close(os.open("alive", os.O_CREAT | os.O_WRONLY))


if __name__ == "__main__":
    main(*sys.argv[1:])
