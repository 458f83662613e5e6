"""A real PostgreSQL of the tests' own, on loopback."""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import psycopg


def programs():
    """The folder that holds initdb, or None."""
    found = [shutil.which("initdb"), *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))]
    return next((Path(path).resolve().parent for path in reversed(found) if path), None)


class Postgres:
    def __init__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="taskthread-postgres-"))
        self._user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        self._names = itertools.count()
        if self._user:
            shutil.chown(self._folder, self._user)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self._port = probe.getsockname()[1]
        self._run("initdb", "-A", "trust", "-U", "postgres", "-E", "UTF8", "--no-sync")
        self.start()

    def start(self):
        options = f"-p {self._port} -h 127.0.0.1 -k {self._folder}"
        self._run("pg_ctl", "start", "-w", "-l", self._folder / "log", "-o", options)

    def stop(self):
        """As a crash would."""
        self._run("pg_ctl", "stop", "-m", "immediate")

    def close(self):
        self.stop()
        shutil.rmtree(self._folder)

    def new_database(self):
        name = f"test{next(self._names)}"
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def _url(self, name):
        return f"postgresql://postgres@127.0.0.1:{self._port}/{name}"

    def _run(self, program, *arguments):
        command = [programs() / program, "-D", self._folder, *arguments]
        subprocess.run(
            command, user=self._user, cwd=self._folder, check=True, stdout=subprocess.DEVNULL
        )
