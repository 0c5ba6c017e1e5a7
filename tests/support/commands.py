"""Running the command line, in this process or in one of its own."""

import io
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass
from unittest import mock

import dagster as dg
import psutil

from lifecourse.cli import main

LIFECOURSE = (sys.executable, "-m", "lifecourse")


@dataclass
class Result:
    status: int
    output: str


def cli(*arguments):
    """Spares each test the seconds that the libraries take to import."""
    output = io.StringIO()
    argv = ["lifecourse", *map(str, arguments)]
    with mock.patch.object(sys, "argv", argv), redirect_stdout(output), redirect_stderr(output):
        try:
            main()
        except SystemExit as end:
            is_message = isinstance(end.code, str)
            return Result(1 if is_message else end.code or 0, output.getvalue() + (end.code if is_message else ""))
    raise AssertionError("the command did not exit")


def succeed(*arguments):
    result = cli(*arguments)
    assert result.status == 0, result.output
    return result.output


def fail(*arguments):
    """The one message of a command that must fail."""
    result = cli(*arguments)
    assert result.status != 0, result.output
    assert "Traceback" not in result.output and 'File "' not in result.output, result.output
    assert result.output.count("Error: ") == 1, result.output
    return result.output.partition("Error: ")[2]


def history(output):
    return dg.DagsterInstance.from_config(str(output / ".dagster"))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_for(condition, seconds=240):
    """The limit only ends a test that hangs."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.2)
    return value


def is_listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=1):
        return True
    return False


@contextmanager
def running(*command, log, cwd=None, **environment):
    """A server that is stopped, with all that it started, when the block ends."""
    with log.open("wb") as file:
        process = psutil.Popen(
            list(map(str, command)), stdout=file, stderr=subprocess.STDOUT, cwd=cwd, env=os.environ | environment
        )
    try:
        yield process
    finally:
        family = [process]
        with suppress(psutil.Error):
            family += process.children(recursive=True)
            process.send_signal(signal.SIGTERM)
        for survivor in psutil.wait_procs(family, timeout=10)[1]:
            with suppress(psutil.Error):
                survivor.kill()
