"""A real dask cluster on loopback, whose processes a test can kill or freeze."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from distributed import Client
from pieces import wait_until

DASK = Path(sys.executable).with_name("dask")
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Cluster(ExitStack):
    """Its scheduler has no microsvm. Its workers' BLAS would use two threads."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.file, self.workers = folder, folder / "dask.json", {}
        self.without_microsvm = folder / "bare"
        self.without_microsvm.mkdir()
        (self.without_microsvm / "microsvm.py").write_text("raise ModuleNotFoundError(\"No module named 'microsvm'\")")

    def __enter__(self):
        self.scheduler = self._dask(self.without_microsvm, "scheduler", "--port", 0, "--scheduler-file", self.file)
        try:
            wait_until(lambda: self.file.exists() and self.file.read_text().strip().endswith("}"))
        except BaseException:
            self.close()
            raise
        self.address = json.loads(self.file.read_text())["address"]
        return self

    def start(self, *arguments, **settings):
        process = self.enter_context(subprocess.Popen(list(map(str, arguments)), text=True, **settings))
        self.callback(process.kill)
        return process

    def _dask(self, path, *arguments):
        paths = [path or self.folder, Path(__file__).parent, *sys.path]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, paths)), "OPENBLAS_NUM_THREADS": "2"}
        return self.start(DASK, *arguments, *LOOPBACK, env=environment, cwd=self.folder)

    def ask(self, question):
        with Client(self.address, timeout=60, set_as_default=False) as client:
            return question(client)

    def wait_until(self, condition):
        self.ask(lambda client: wait_until(lambda: condition(client)))

    def add_worker(self, path=None, threads=1):
        """Its address. Modules in `path` hide the installed ones."""
        before = self.ask(Client.nthreads).keys()
        process = self._dask(
            path, "worker", self.address, "--nthreads", threads, "--no-nanny", "--local-directory", "."
        )
        self.wait_until(lambda client: client.nthreads().keys() - before)
        [address] = self.ask(Client.nthreads).keys() - before
        self.workers[address] = process
        return address

    def kill_workers(self, addresses):
        addresses = set(addresses)
        for address in addresses:
            self.workers.pop(address).kill()
        self.wait_until(lambda client: not addresses & client.nthreads().keys())

    def keep_workers(self, count):
        self.kill_workers(list(self.workers)[count:])
        while len(self.workers) < count:
            self.add_worker()
