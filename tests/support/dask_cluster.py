"""A real Dask cluster on loopback: a scheduler and workers, each a process with its own working folder."""

import json
import os
import subprocess
import sys
import time

_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class DaskCluster:
    def __init__(self, folder):
        self._folder, self._processes = folder, []

    def __enter__(self):
        from distributed import Client

        try:
            described = self._folder / "scheduler.json"
            self.scheduler = self._start("dask_scheduler", "--port", "0", "--scheduler-file", described)
            self._wait(lambda: described.exists() and described.read_text().rstrip().endswith("}"))
            self.address = json.loads(described.read_text())["address"]
            self.client = Client(self.address, set_as_default=False)
        except BaseException:
            self._stop()
            raise
        return self

    def __exit__(self, *error):
        self.client.close()
        self._stop()

    def add_worker(self, **environment):
        count = len(self.client.nthreads())
        options = ["--no-nanny", "--nthreads", "2", "--local-directory", self._folder]
        worker = self._start("dask_worker", self.address, *options, **environment)
        self._wait(lambda: len(self.client.nthreads()) > count)
        return worker

    def remove_worker(self, worker):
        count = len(self.client.nthreads())
        worker.kill()
        self._wait(lambda: len(self.client.nthreads()) < count)

    def _start(self, program, *arguments, **environment):
        command = [sys.executable, "-m", f"distributed.cli.{program}", *arguments, *_LOOPBACK]
        with (self._folder / "log").open("ab") as log:
            process = subprocess.Popen(
                command, cwd=self._folder, env=os.environ | environment, stdout=log, stderr=log
            )
        self._processes.append(process)
        return process

    def _wait(self, is_ready):
        deadline = time.monotonic() + 120
        while not is_ready():
            assert time.monotonic() < deadline, (self._folder / "log").read_text()
            time.sleep(0.05)

    def _stop(self):
        for process in self._processes:
            process.kill()
            process.wait()
