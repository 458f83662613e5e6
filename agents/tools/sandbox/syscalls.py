"""Seccomp filters, for what namespaces and Landlock leave open."""

import platform
import socket
import struct
from collections.abc import Iterable
from dataclasses import dataclass
from errno import ENOSYS, EOPNOTSUPP, EPERM

from agents.tools.sandbox.syscall_numbers import MACHINES, NUMBERS

SKIPPED = 0  # the call reports success and does nothing
FIRST_UNREVIEWED = 452  # programs see an older kernel, so a new call opens no new way out


@dataclass(frozen=True, slots=True)
class Rule:
    """The calls fail with `error`, unless the masked argument has an allowed value."""

    calls: str
    error: int = EPERM
    argument: int = 0
    mask: int = 0xFFFFFFFF
    allowed: tuple[int, ...] = ()


EVERYWHERE = (
    Rule("add_key keyctl request_key syslog"),
    Rule("bpf perf_event_open userfaultfd io_uring_setup"),
    Rule("ptrace process_vm_writev"),  # the namespace's first process must end when told to
    Rule("unshare clone", mask=0x10000000, allowed=(0,)),  # CLONE_NEWUSER
    Rule("clone3", ENOSYS),  # a filter cannot see its flags; libc falls back to clone
    Rule("socket", allowed=(socket.AF_UNIX, socket.AF_INET, socket.AF_INET6, 16)),  # 16: netlink
    # The watchdog would not see this memory, or would see this disk space too late.
    Rule("shmget msgget semget mq_open memfd_secret"),
    Rule("fallocate", EOPNOTSUPP),
)

WITHOUT_NAMESPACES = (
    Rule("socket"),
    # A datagram pair could still send to any socket's path.
    Rule("socketpair", argument=1, mask=0xF, allowed=(socket.SOCK_STREAM,)),
    Rule("shmat shmctl msgsnd msgrcv msgctl semop semctl semtimedop mq_unlink"),
    # Landlock does not guard metadata. An error here would break cp, tar, touch and shutil.
    Rule("chmod fchmod fchmodat chown fchown lchown fchownat", SKIPPED),
    Rule("utime utimes futimesat utimensat", SKIPPED),
    Rule("setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr", EOPNOTSUPP),
    Rule("getxattr lgetxattr listxattr llistxattr", EOPNOTSUPP),
    Rule("ioctl", argument=1, mask=0xFF00, allowed=(0x5400,)),  # terminals and pipes: no chattr
    Rule("inotify_add_watch fanotify_init"),
    # These reach any process of the same user, unless they are aimed at the caller.
    Rule(
        "prlimit64 sched_setaffinity sched_setattr sched_setparam sched_setscheduler", allowed=(0,)
    ),
    Rule("setpriority ioprio_set", SKIPPED),
)

_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_CALL, _MACHINE, _ARGUMENTS = 0, 4, 16
_ALLOW, _FAIL = 0x7FFF0000, 0x00050000


def program(rules: Iterable[Rule]) -> bytes:
    """The rules as classic BPF, which is what the kernel and bubblewrap take."""
    column, machine = MACHINES[platform.machine()]
    steps = [
        _step(_LOAD, _MACHINE),
        _step(_IF_EQUAL, machine, yes=1),
        _step(_RETURN, _FAIL | ENOSYS),
        _step(_LOAD, _CALL),
        _step(_IF_AT_LEAST, FIRST_UNREVIEWED, no=1),
        _step(_RETURN, _FAIL | ENOSYS),
    ]
    for rule in rules:
        verdict = _verdict(rule)
        for call in rule.calls.split():
            if (number := NUMBERS[call][column]) is not None:
                steps += [_step(_LOAD, _CALL), _step(_IF_EQUAL, number, no=len(verdict)), *verdict]
    return b"".join([*steps, _step(_RETURN, _ALLOW)])


def _verdict(rule: Rule) -> list[bytes]:
    fail = _step(_RETURN, _FAIL | rule.error)
    if not rule.allowed:
        return [fail]
    count = len(rule.allowed)
    return [
        _step(_LOAD, _ARGUMENTS + 8 * rule.argument),
        _step(_AND, rule.mask),
        *(_step(_IF_EQUAL, value, yes=count - index) for index, value in enumerate(rule.allowed)),
        fail,
    ]


def _step(code: int, value: int, yes: int = 0, no: int = 0) -> bytes:
    return struct.pack("HBBI", code, yes, no, value)
