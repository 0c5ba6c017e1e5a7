"""`lifecourse ui`."""

import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

from lifecourse.assets.errors import InputError
from lifecourse.assets.plan import Plan
from lifecourse.assets.store.upkeep import repair_store
from lifecourse.assets.study import load_study
from lifecourse.orchestration.executors import executor_of
from lifecourse.orchestration.instance import STUDY_VARIABLE, open_instance, register_cutoffs
from lifecourse.orchestration.refresh import automation

# The UI has no log-in, and whoever reaches it can start runs.
LOOPBACK = "127.0.0.1"


def serve_ui(path: Path, port: int) -> int:
    study = load_study(path)
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError:
        raise InputError(f"Port {port} is in use or not allowed. Choose another with --port.") from None
    # Faults that Dagster would show only as a code location that failed to load.
    executor_of(study)
    automation(study)
    repair_store(study)
    with open_instance(study) as instance:
        register_cutoffs(instance, Plan(study).steps)
        home = instance.root_directory
    # The sensor takes the checksum of a new extract, which can outlast Dagster's usual minute.
    environment = {"DAGSTER_SENSOR_GRPC_TIMEOUT_SECONDS": "1800", **os.environ}
    environment |= {"DAGSTER_HOME": home, STUDY_VARIABLE: str(study.file)}
    print(f"The UI will be at http://{LOOPBACK}:{port} in a few seconds. Ctrl+C stops it.", flush=True)
    command = ["dev", "--module-name", "lifecourse.definitions", "--host", LOOPBACK, "--port", str(port)]
    # Set before the start: a background job ignores SIGINT, and Dagster, inheriting that, could not be stopped.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    with subprocess.Popen([sys.executable, "-m", "dagster", *command], env=environment, cwd=home) as server:
        try:
            return server.wait()
        except KeyboardInterrupt:
            server.terminate()
            return server.wait()
