"""Confinement by namespaces: the rest of the host is simply not there."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from agents.tools.sandbox import host, syscalls
from agents.tools.sandbox.caps import MB
from agents.tools.sandbox.confined import Confinement, Place
from agents.tools.sandbox.process import Launch

WORKSPACE = "/workspace"
_HOME = "/run/home"
_ADVICE = "A server on 127.0.0.1 can be reached from within the same command."


def bubblewrap() -> Confinement:
    rules = syscalls.program(syscalls.EVERYWHERE)
    # No --new-session: the caller gives it a session without a terminal, and the namespace's
    # first process must stay in that group, so that one signal ends everything at any moment.
    fixed = [
        *_read_only_devices(),
        host.find_program("bwrap"),
        *("--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL"),
        *("--die-with-parent", "--hostname", "sandbox", "--proc", "/proc", "--dev", "/dev"),
        *(
            "--size",
            str(64 * MB),
            "--tmpfs",
            "/dev/shm",
            "--size",
            str(128 * MB),
            "--tmpfs",
            "/tmp",
        ),
        *(word for path in host.readable() for word in ("--ro-bind", str(path), str(path))),
    ]

    @contextmanager
    def launch(argv: Sequence[str], place: Place) -> Iterator[Launch]:
        with _piped(rules) as seccomp, _piped(b"127.0.0.1 localhost sandbox\n") as hosts:
            own = [
                *("--bind", str(place.files), WORKSPACE, "--bind", str(place.home), _HOME),
                *("--file", str(hosts), "/etc/hosts", "--seccomp", str(seccomp)),
                *("--remount-ro", "/proc", "--remount-ro", "/dev", "--remount-ro", "/"),
                *("--chdir", WORKSPACE, "--"),
            ]
            environment = host.environment(_HOME)
            yield Launch([*fixed, *own, *argv], environment, place.files, (seccomp, hosts))

    return Confinement("bubblewrap", launch, _ADVICE)


@contextmanager
def _piped(data: bytes) -> Iterator[int]:
    reader, writer = os.pipe()
    try:
        with os.fdopen(writer, "wb") as pipe:
            pipe.write(data)
        yield reader
    finally:
        os.close(reader)


def _read_only_devices() -> list[str]:
    """bubblewrap lends the host's own /dev/null and its like, whose mode root could change."""
    if os.geteuid():
        return []
    unshare = [host.find_program("unshare"), "--map-root-user", "--mount"]
    script = '"$0" -n -o remount,bind,ro /dev && exec "$@"'
    return [*unshare, "/bin/sh", "-c", script, host.find_program("mount")]
