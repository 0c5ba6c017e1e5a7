"""Where steps run: in the process of the run, in processes of their own, or on Celery workers."""

import os
import uuid
from importlib.util import find_spec
from typing import Any
from urllib.parse import urlsplit

import dagster as dg

from lifecourse.assets.engine.store import Store
from lifecourse.assets.errors import InputError
from lifecourse.assets.study import Study
from lifecourse.orchestration.killed_runs import watched


def executor_of(study: Study) -> dg.ExecutorDefinition:
    store = Store(study.output)
    if study.run.executor == "in-process":
        return watched(dg.in_process_executor, store)
    if study.run.executor == "multiprocess":
        return watched(dg.multiprocess_executor, store).configured({"max_concurrent": study.run.workers})
    _need_celery(study)
    from dagster_celery import celery_executor

    # Through the environment, so that a password in the address is not stored with each run.
    os.environ["LIFECOURSE_BROKER"] = study.run.broker
    address = {"env": "LIFECOURSE_BROKER"}
    return watched(celery_executor, store).configured({"broker": address, "backend": address})


def check_workers(study: Study) -> None:
    """Without this, a run with no broker or no worker would wait for ever."""
    if study.run.executor != "celery":
        return
    with _celery_app(study) as app:
        if not any(app.control.ping(timeout=3, limit=1) for _ in range(10)):
            raise InputError(f"{study.file}: no worker answers. Start one with `lifecourse worker {study.file}`.")


def work(study: Study) -> None:
    from_one_queue = ["--queues", "dagster", "--concurrency", "1", "--hostname", f"{uuid.uuid4().hex[:8]}@%h"]
    app = _celery_app(study)
    from celery.signals import worker_ready
    from dagster_celery.tasks import create_task

    create_task(app)
    # A worker that is busy with a model must not hold back a step that another could take.
    app.conf.update(worker_prefetch_multiplier=1, worker_disable_prefetch=True, worker_redirect_stdouts=False)
    pool = "prefork" if hasattr(os, "fork") else "solo"
    worker_ready.connect(lambda **_: print("The worker is ready. Ctrl+C stops it.", flush=True), weak=False)
    app.worker_main(["worker", *from_one_queue, "--pool", pool, "--without-gossip", "--without-mingle"])


def _celery_app(study: Study) -> Any:
    _need_celery(study)
    from dagster_celery.make_app import make_app
    from kombu.exceptions import OperationalError

    app = make_app({"broker": study.run.broker, "backend": study.run.broker})
    try:
        with app.connection() as connection:
            connection.ensure_connection(max_retries=1, timeout=10)
    except OperationalError:
        place = urlsplit(study.run.broker).netloc.rpartition("@")[2]
        raise InputError(
            f"{study.file}: Redis does not answer at {place}. Start it, or mend broker under [run]."
        ) from None
    return app


def _need_celery(study: Study) -> None:
    if not (find_spec("dagster_celery") and find_spec("redis")):
        raise InputError(f'{study.file}: the executor "celery" needs an extra. Install Lifecourse as ".[celery]".')
