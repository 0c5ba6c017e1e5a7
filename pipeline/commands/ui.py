"""`lifecourse ui`."""

import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from lifecourse.assets.engine.checksums import signature
from lifecourse.assets.engine.step import Key
from lifecourse.assets.engine.upkeep import repair_store
from lifecourse.assets.errors import InputError
from lifecourse.assets.plan import Plan
from lifecourse.assets.study import load_study
from lifecourse.orchestration.instance import STUDY_VARIABLE, home_for_server, open_instance, register_cutoffs
from lifecourse.orchestration.refresh import ui_definitions
from lifecourse.orchestration.report_server import REPORT_VARIABLE, serving_report

# The UI has no log-in, and whoever reaches it can start runs.
LOOPBACK = "127.0.0.1"


def serve_ui(path: Path, port: int, definitions: Path | None = None) -> int:
    study = load_study(path)
    if definitions and not definitions.is_file():
        raise InputError(f"{definitions}: there is no such file. Give --definitions the Python file with your assets.")
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError:
        raise InputError(f"Port {port} is in use or not allowed. Choose another with --port.") from None
    ui_definitions(study)  # for faults that Dagster would show only as a code location that failed to load
    repair_store(study)
    plan = Plan(study)
    code, folder = ["--module-name", "lifecourse.definitions"], plan.store.state
    if definitions:
        code, folder = ["--python-file", str(definitions.resolve())], definitions.resolve().parent
    command = ["dagster", "dev", *code, "--host", LOOPBACK, "--port", str(port), "--log-level", "warning"]
    with ExitStack() as stack:
        with open_instance(study) as instance:
            register_cutoffs(instance, plan.step_of)
            home = stack.enter_context(home_for_server(study, instance))
        report = stack.enter_context(serving_report(plan.store.folder(Key(None, "report")), LOOPBACK, port + 1))
        # The sensors take the checksum of a new extract, which can outlast Dagster's usual minute.
        environment = {"DAGSTER_SENSOR_GRPC_TIMEOUT_SECONDS": "1800", **os.environ}
        environment |= {"DAGSTER_HOME": str(home), STUDY_VARIABLE: str(study.file), REPORT_VARIABLE: report}
        print(f"The UI will be at http://{LOOPBACK}:{port} in a few seconds. Ctrl+C stops it.", flush=True)
        # Set before the start: a background job ignores SIGINT, and Dagster, inheriting that, could not be stopped.
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, signal.default_int_handler)
        server = stack.enter_context(subprocess.Popen([sys.executable, "-m", *command], env=environment, cwd=folder))
        try:
            return _reload_until_end(server, plan, port)
        except KeyboardInterrupt:
            server.terminate()
            return server.wait()


def _reload_until_end(server: subprocess.Popen, plan: Plan, port: int) -> int:
    """Dagster reads its assets once, and an edit of the study file can add some."""
    study_file, loaded, seen = plan.study.file, _shape(plan), None
    while True:
        with suppress(subprocess.TimeoutExpired):
            return server.wait(timeout=1)
        with suppress(OSError, HTTPException):  # tried again, as the server may not be up yet
            if (now := signature(study_file)) != seen:
                with suppress(InputError):  # the asset `status` shows it
                    if (shape := _shape(Plan(load_study(study_file)))) != loaded:
                        _reload(port)
                        loaded = shape
                seen = now


def _shape(plan: Plan) -> object:
    """What the definitions are made from."""
    inputs = {
        (key.cohort, key.table): {(need.cohort, need.table) for need in step.inputs}
        for key, step in plan.step_of.items()
    }
    return inputs, plan.study.run, plan.study.refresh


def _reload(port: int) -> None:
    with closing(HTTPConnection(LOOPBACK, port)) as connection:
        query = json.dumps({"query": "mutation { reloadWorkspace { __typename } }"})
        connection.request("POST", "/graphql", query, {"Content-Type": "application/json"})
        connection.getresponse().read()
