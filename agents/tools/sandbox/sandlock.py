"""Confinement by sandlock's Landlock rules and a seccomp filter. It needs no privileges.

Only the rules are sandlock's. Its supervisor lets chmod through and needs ptrace, and its
Python package takes 40 ms to import, so the keeper calls its C library.
"""

import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from agents.tools.sandbox import host, syscalls
from agents.tools.sandbox.confined import Confinement, Place
from agents.tools.sandbox.process import Launch

_DEVICES = ("/dev/null", "/dev/zero", "/dev/urandom")
_ADVICE = (
    "Sockets are off, so test a web app with its test client. Use $TMPDIR, not /tmp. "
    "chmod does nothing, so run a script with `bash` or `python`."
)


def sandlock() -> Confinement:
    rules = syscalls.program((*syscalls.EVERYWHERE, *syscalls.WITHOUT_NAMESPACES))
    keeper = [sys.executable, "-I", "-S", str(Path(__file__).with_name("keeper.py"))]
    fixed = [*keeper, str(os.getpid()), _library(), rules.hex(), *map(str, host.readable()), "--"]

    @contextmanager
    def launch(argv: Sequence[str], place: Place) -> Iterator[Launch]:
        writable = [*_DEVICES, str(place.files), str(place.home), "--"]
        environment = host.environment(str(place.home))
        yield Launch([*fixed, *writable, *argv], environment, place.files, stop=signal.SIGTERM)

    return Confinement("sandlock", launch, _ADVICE)


def _library() -> str:
    package = find_spec("sandlock")
    if package and package.origin:
        for library in Path(package.origin).parent.glob("libsandlock_ffi*.so"):
            return str(library)
    raise host.Unavailable("the sandlock package is not installed")
