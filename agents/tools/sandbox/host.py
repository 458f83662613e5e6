"""The part of the host that confined code sees: programs, libraries and our Python."""

import mimetypes
import shutil
import site
import sys
from functools import cache
from pathlib import Path

_SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"
# Not the whole of /usr or /etc: clones live in /usr/src, and secrets in /etc.
_SYSTEM = (
    "/bin /sbin /lib /lib64 /usr/bin /usr/sbin /usr/lib /usr/lib64 /usr/libexec /usr/include "
    "/usr/share /usr/local/bin /usr/local/lib /usr/local/lib64 "
    "/etc/alternatives /etc/fonts /etc/ld.so.cache /etc/localtime /etc/matplotlibrc "
    "/etc/ssl/openssl.cnf"
)


class Unavailable(Exception):
    """Why a sandbox cannot be used on this machine."""


def find_program(name: str) -> str:
    if found := shutil.which(name, path=_SYSTEM_PATH) or shutil.which(name):
        return found
    raise Unavailable(f"{name} is not installed")


@cache
def readable() -> tuple[Path, ...]:
    paths = {Path(path) for path in (*_SYSTEM.split(), *mimetypes.knownfiles, *_user_packages())}
    for prefix in _python_prefixes():
        paths |= {prefix / part for part in ("bin", "lib", "lib64", "pyvenv.cfg")}
    return tuple(sorted(path for path in paths if path.exists() and paths.isdisjoint(path.parents)))


def environment(home: str) -> dict[str, str]:
    """All that a command's environment holds. No value is taken from ours."""
    return {
        "PATH": f"{home}/bin:{Path(sys.executable).parent}:{_SYSTEM_PATH}",
        "HOME": home,
        "TMPDIR": home,
        "USER": "sandbox",
        "LANG": "C.UTF-8",
        "MPLBACKEND": "Agg",
        "OMP_NUM_THREADS": "1",  # a thread for each core would use up the caps on a large machine
        "PYTHONDONTWRITEBYTECODE": "1",  # a cache can hide an edit made within the same second
        "PYTHONUNBUFFERED": "1",  # keeps output in order, and keeps it when a cap ends the command
    } | ({"PYTHONPATH": _user_packages()[0]} if _user_packages() else {})


def _user_packages() -> list[str]:
    return [path for path in sys.path if path == site.USER_SITE]


def _python_prefixes() -> set[Path]:
    link = Path(sys.executable)
    prefixes = {Path(sys.prefix), Path(sys.base_prefix)}
    while link.is_symlink():
        link = link.parent / link.readlink()
        if link.parent.name == "bin" and ".." not in link.parts:
            prefixes.add(link.parent.parent)
    return prefixes
