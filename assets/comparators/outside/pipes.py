"""Running a script in another interpreter over the Dagster Pipes protocol.

Dagster's own client needs a run's context, and steps also run without Dagster. It also logs the child's output and
errors, which may quote records. This end passes on only what the script reports as progress.
"""

import json
import os
import subprocess
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from lifecourse.assets.errors import InputError

_FRAMES_SHOWN = 4
_OF_OUR_INTERPRETER = ("PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV")


def run_piped(
    python: Path, script: Path, extras: Mapping[str, object], variables: Mapping[str, str], tell: Callable[[str], None]
) -> None:
    """The script runs in its own folder. It must report progress before it opens any data."""
    import dagster_pipes as pipes

    context_file, messages_file = script.with_name("context.json"), script.with_name("messages.jsonl")
    context = dict.fromkeys(pipes.PipesContextData.__annotations__) | {"run_id": script.parent.name, "retry_number": 0}
    context_file.write_text(json.dumps({**context, "extras": extras}), encoding="utf-8")
    messages_file.touch()
    environment = {
        **{name: value for name, value in os.environ.items() if name not in _OF_OUR_INTERPRETER},
        **variables,
        pipes.DAGSTER_PIPES_CONTEXT_ENV_VAR: pipes.encode_param({"path": str(context_file)}),
        pipes.DAGSTER_PIPES_MESSAGES_ENV_VAR: pipes.encode_param({"path": str(messages_file)}),
    }
    streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    messages: list[dict[str, Any]] = []
    with subprocess.Popen([python, script], cwd=script.parent, env=environment, **streams) as child:
        try:
            while child.returncode is None:
                with suppress(subprocess.TimeoutExpired):
                    child.communicate(timeout=1)
                child.poll()  # its workers may outlive it, and keep the pipe open
                for line in messages_file.read_bytes().split(b"\n")[len(messages) : -1]:
                    messages.append(json.loads(line))
                    if messages[-1]["method"] == "report_custom_message":
                        tell(messages[-1]["params"]["payload"])
        finally:
            child.kill()
    _refuse_failure(python, child.returncode, {message["method"]: message["params"] for message in messages})


def _refuse_failure(python: Path, status: int, last_of: Mapping[str, Any]) -> None:
    if "opened" not in last_of:
        raise InputError(f"{python}: it is not Python, or cannot import dagster_pipes. Install dagster-pipes for it.")
    if error := (last_of.get("closed") or {}).get("exception"):
        if "report_custom_message" not in last_of:
            cause = error["message"].strip().splitlines()[-1]
            raise InputError(
                f"{python}: its packages cannot be loaded ({cause}). Install them as docs/outside.md says."
            )
        raise InputError(
            f"{python}: {error['name']}, at the place below. Its message is withheld, as it may quote a record. Check "
            f"the names in its settings, and its packages' versions against docs/outside.md.\n"
            + "".join(error["stack"][-_FRAMES_SHOWN:])
        )
    if status or "closed" not in last_of:
        raise InputError(
            f"{python}: it stopped with status {status}. It may have run out of memory; run again with more."
        )
