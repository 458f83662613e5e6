"""A script: confines a command, and ends all its descendants when it or our parent ends.

Arguments: PARENT LIBRARY FILTER READABLE... -- WRITABLE... -- COMMAND...
It starts for every command, so it imports as little as it can.
"""

import ctypes
import os
import sys

_SET_PDEATHSIG, _SET_SECCOMP, _SET_CHILD_SUBREAPER, _SET_NO_NEW_PRIVS = 1, 22, 36, 38
_SIGKILL, _SIGPIPE, _SIGTERM, _SIGCHLD, _SIGXFSZ = 9, 13, 15, 17, 25
_CAPABILITY_VERSION_3 = 0x20080522
_ABORT = 1

libc = ctypes.CDLL(None, use_errno=True)


def require(result: int, step: str) -> None:
    if result:
        sys.exit(f"{step} failed: {os.strerror(ctypes.get_errno())}")


def prctl(*arguments: int) -> None:
    padded = (*arguments, 0, 0, 0)[:5]
    require(libc.prctl(*map(ctypes.c_ulong, padded)), f"prctl {arguments[0]}")


def restrict_paths(library: str, readable: list[str], writable: list[str]) -> None:
    sandlock = ctypes.CDLL(library, use_errno=True)

    def call(name: str, *arguments: object) -> ctypes.c_void_p:
        function = getattr(sandlock, f"sandlock_sandbox_{name}")
        function.restype = ctypes.c_void_p
        return ctypes.c_void_p(function(*arguments))

    builder = call("builder_on_error", call("builder_new"), _ABORT)  # confine takes no other
    for access, paths in (("read", readable), ("write", writable)):
        for path in paths:
            builder = call(f"builder_fs_{access}", builder, os.fsencode(path))
    message = ctypes.c_char_p()
    policy = call("build", builder, ctypes.byref(ctypes.c_int()), ctypes.byref(message))
    if not policy:
        sys.exit(f"sandlock refused the rules: {message.value!r}")
    if sandlock.sandlock_confine(policy):
        sys.exit("sandlock could not apply its rules: it needs Landlock and Linux 6.12 or later")


def restrict_calls(program: bytes) -> None:
    prctl(_SET_NO_NEW_PRIVS, 1)
    header = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION_3, 0)
    require(libc.capset(header, (ctypes.c_uint32 * 6)()), "dropping capabilities")
    steps = ctypes.create_string_buffer(program)
    described = (ctypes.c_ulong * 2)(len(program) // 8, ctypes.addressof(steps))
    prctl(_SET_SECCOMP, 2, ctypes.addressof(described))


def children() -> list[int]:
    with open(f"/proc/self/task/{os.getpid()}/children") as listing:  # noqa: PTH123
        return [int(pid) for pid in listing.read().split()]


def end_descendants() -> None:
    """The orphans of each generation become our children, whatever session they are in."""
    while generation := children():
        for pid in generation:
            os.kill(pid, _SIGKILL)
            if (group := os.getpgid(pid)) != os.getpid():
                libc.killpg(group, _SIGKILL)  # all at once, faster than they can fork
        for pid in generation:
            os.waitpid(pid, 0)


def wait_for(command: int, signals: object) -> int:
    while libc.sigwaitinfo(signals, None) != _SIGTERM:
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == command:
                status = os.waitstatus_to_exitcode(ended[1])
                return status if status >= 0 else 128 - status
    return 128 + _SIGKILL


def main(parent: str, library: str, program: str, *rest: str) -> None:
    first = rest.index("--")
    second = rest.index("--", first + 1)
    signals = (ctypes.c_uint64 * 16)(1 << _SIGTERM - 1 | 1 << _SIGCHLD - 1)
    libc.sigprocmask(0, signals, None)
    prctl(_SET_CHILD_SUBREAPER, 1)
    prctl(_SET_PDEATHSIG, _SIGTERM)
    if os.getppid() != int(parent):
        return
    children()  # a kernel without this file must fail before any command runs
    if command := os.fork():
        status = wait_for(command, signals)
        end_descendants()
        os._exit(status)
    os.setsid()
    libc.sigprocmask(1, signals, None)
    for ignored_by_python in (_SIGPIPE, _SIGXFSZ):
        libc.signal(ignored_by_python, None)
    restrict_paths(library, list(rest[:first]), list(rest[first + 1 : second]))
    restrict_calls(bytes.fromhex(program))
    os.execv(rest[second + 1], rest[second + 1 :])


if __name__ == "__main__":
    main(*sys.argv[1:])
