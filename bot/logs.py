"""Structured logs on stderr: JSON lines, or plain ones for a terminal. They never hold a key."""

import logging
import sys
from collections.abc import Sequence

import structlog
from structlog.typing import Processor


class _Formatter(structlog.stdlib.ProcessorFormatter):
    secrets: Sequence[str] = ()

    def format(self, record: logging.LogRecord) -> str:
        return redacted(super().format(record), self.secrets)


def redacted(line: str, secrets: Sequence[str]) -> str:
    for secret in secrets:
        if len(secret) >= 8:  # "none" is no key
            line = line.replace(secret, "[hidden]")
    return line


class _Stderr(logging.Handler):
    """Looks `sys.stderr` up each time, since the terminal's prompt redirects it."""

    def emit(self, record: logging.LogRecord) -> None:
        try:
            print(self.format(record), file=sys.stderr, flush=True)
        except OSError:  # a full disk under the log must not take the process with it
            self.handleError(record)


def silence() -> None:
    """For commands that report each fault in their own words."""
    configure((), quiet=True)
    logging.disable()


def configure(secrets: Sequence[str], *, quiet: bool) -> None:
    """`quiet` is for `try`, where only warnings show, as bare sentences."""
    shared: list[Processor] = [structlog.processors.format_exc_info]
    render: Processor = structlog.dev.ConsoleRenderer(
        colors=sys.stderr.isatty(), exception_formatter=structlog.dev.plain_traceback
    )
    if not quiet:
        shared += [
            structlog.contextvars.merge_contextvars,
            structlog.stdlib.add_log_level,
            structlog.processors.TimeStamper("iso"),
        ]
        if not sys.stderr.isatty():
            render = structlog.processors.JSONRenderer()
    structlog.configure(
        processors=[*shared, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=lambda *_: logging.getLogger("taskthread"),
        wrapper_class=structlog.stdlib.BoundLogger,
        cache_logger_on_first_use=True,
    )
    formatter = _Formatter(processor=render, foreign_pre_chain=shared)
    formatter.secrets = secrets
    handler = _Stderr()
    handler.setFormatter(formatter)
    # Below WARNING, libraries log whole requests.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("taskthread").setLevel(logging.WARNING if quiet else logging.INFO)
