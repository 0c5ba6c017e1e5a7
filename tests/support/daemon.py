"""What Dagster's daemon does, by hand and in this process, on a clock that the test moves."""

import time

import dagster as dg

from lifecourse.assets.study import load_study
from lifecourse.definitions import defs
from lifecourse.orchestration.instance import open_instance


class Daemon:
    def __init__(self, study, monkeypatch):
        monkeypatch.setenv("LIFECOURSE_STUDY", str(study))
        self.definitions, self.instance = defs(), open_instance(load_study(study))
        self._cursors, self._ahead = {}, 0
        for module in ("refresh", "status_sensor", "killed_runs"):
            monkeypatch.setattr(f"lifecourse.orchestration.{module}.time", self)

    def time(self):
        return time.time() + self._ahead

    def tick(self, name, seconds_later=0):
        """The runs that a sensor asks for, or why it asks for none."""
        self._ahead += seconds_later
        place = {"definitions": self.definitions, "instance_ref": self.instance.get_ref()}
        context = dg.build_sensor_context(self.instance, self._cursors.get(name), **place)
        result = self.definitions.resolve_sensor_def(name).evaluate_tick(context)
        self._cursors[name] = result.cursor
        return result.run_requests or result.skip_message

    def launch(self, job, selection=None, tags=None):
        return self.definitions.resolve_job_def(job).execute_in_process(
            {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}},
            self.instance,
            asset_selection=selection,
            tags=tags,
            raise_on_error=False,
        )

    def refresh(self, requests=None):
        """Execute a refresh to its end, and return the result of each run."""
        results, requests = [], requests or self.tick("build_stale")
        while not isinstance(requests, str):
            results += [self.launch(run.job_name, run.asset_selection, run.tags) for run in requests]
            requests = self.tick("build_stale")
        return results


def failure_of(result):
    (failure,) = result.get_step_failure_events()
    return failure.step_failure_data.user_failure_data.description
