"""Writers share a log while it is moved, restored and handed to new keys, and they are killed.

Each call that returned must be in some file afterwards, or be covered by an alert. The key is
rotated, so point XDG_DATA_HOME at a folder of no value first.
"""

import json
import os
import random
import re
import resource
import shutil
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import sieveline as sl
from sieveline.audit.log.acts import Author
from sieveline.audit.log.chain import Checkpoint
from sieveline.audit.log.local import LocalStore
from sieveline.audit.log.rotate import rotate
from sieveline.audit.log.verify import verify

HARMLESS = ("kill", "fill_the_disk", "rotate_the_key", "move")
DESTRUCTIVE = ("restore", "restore_by_rename", "delete", "copy_and_truncate")


class Outcome(NamedTuple):
    acknowledged: int
    refused: int  # calls that raised AuditError
    lost_with_alert: int
    lost_silently: int
    alerts: int
    faults: list[str]  # of `verify`, in the log and in each file that it was moved to


def trial(path, writers=8, rounds=3, events=HARMLESS + DESTRUCTIVE, seed=0):
    scene = _Scene(path, random.Random(seed))
    try:
        for _ in range(writers):
            scene.start_writer()
        scene.wait_for_calls(from_each=True)
        for _ in range(rounds):
            for event in scene.chance.sample(events, len(events)):
                getattr(scene, event)()
                scene.wait_for_calls()
    finally:
        scene.stop()
    return scene.outcome()


class _Scene:
    def __init__(self, path, chance):
        self.path, self.chance = path, chance
        self.writers, self.readers, self.earlier_files = [], [], []
        self.acknowledged, self.refused, self.alerts = [], [], []
        self.have_written = set()

    def start_writer(self):
        command = [sys.executable, "-P", __file__, str(self.path)]
        writer = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        self.writers.append(writer)
        self.readers.append(threading.Thread(target=self._listen, args=(writer,)))
        self.readers[-1].start()

    def wait_for_calls(self, from_each=False):
        wanted, deadline = len(self.acknowledged) + self.chance.randint(20, 200), time.time() + 120
        while len(self.acknowledged) < wanted or (
            from_each and not self.have_written.issuperset(self.writers)
        ):
            if time.time() > deadline:
                raise RuntimeError(f"the writers have stopped: {self.refused[-1:]}")
            time.sleep(0.005)

    def kill(self):
        writer = self.writers.pop(self.chance.randrange(len(self.writers)))
        writer.kill()
        self.start_writer()

    def fill_the_disk(self):
        """No writer can write past the first page of a file, until some calls have failed."""
        self.wait_for_calls(from_each=True)
        self._limit_files(8192)
        wanted, deadline = len(self.refused) + 20, time.time() + 60
        while len(self.refused) < wanted and time.time() < deadline:
            time.sleep(0.005)
        self._limit_files(resource.RLIM_INFINITY)

    def rotate_the_key(self):
        with closing(LocalStore(self.path)) as store:
            rotate(store, Author())

    def move(self):
        self.path.rename(self._next_file())

    def copy_and_truncate(self):
        """A copy that is taken of a file in use may be torn, so it need not verify."""
        shutil.copyfile(self.path, self.path.with_name(f"copy-{time.time_ns()}.db"))
        os.truncate(self.path, 0)

    def restore(self):
        shutil.copyfile(self._backup(), self.path)

    def restore_by_rename(self):
        self._backup().replace(self.path)

    def delete(self):
        self.path.unlink()

    def stop(self):
        for writer in self.writers:
            writer.kill()
        for reader in self.readers:
            reader.join()

    def outcome(self):
        stored, faults = set(), []
        for path in [self.path, *self.earlier_files, *self.path.parent.glob("copy-*.db")]:
            try:
                with closing(LocalStore(path)) as store:
                    stored.update(entry.checkpoint for entry in store.entries(*store.logs()))
                    found = verify(store).all_faults
            except sl.AuditError as error:
                found = [str(error)]
            faults += [] if path.name.startswith("copy-") else found
        lost = [Checkpoint.parse(text) for text in set(self.acknowledged) - stored]
        told = [
            Checkpoint.parse(text)
            for alert in self.alerts
            for text in re.findall(r"\w+:\d+:\w{64}", alert)
        ]
        covered = sum(
            any(c.log == entry.log and c.seq >= entry.seq for c in told) for entry in lost
        )
        counts = len(self.acknowledged), len(self.refused), covered, len(lost) - covered
        return Outcome(*counts, len(self.alerts), faults)

    def _backup(self):
        backup = self.path.parents[1] / f"backup-{time.time_ns()}.db"
        with closing(sqlite3.connect(self.path)) as log, closing(sqlite3.connect(backup)) as copy:
            log.backup(copy)
        self.wait_for_calls()
        return backup

    def _next_file(self):
        self.earlier_files.append(self.path.with_name(f"old-{len(self.earlier_files)}.db"))
        return self.earlier_files[-1]

    def _limit_files(self, size):
        for writer in self.writers:
            resource.prlimit(writer.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    def _listen(self, writer):
        with writer:
            for line in writer.stdout:
                kind, _, text = line.decode().strip().partition(" ")
                if kind == "acknowledged":
                    self.acknowledged.append(text)
                    self.have_written.add(writer)
                elif kind == "refused":
                    self.refused.append(text)
                elif b"sieveline.audit_log_replaced" in line:
                    self.alerts.append(json.loads(line)["loss"])


def _write(path):
    pipe = sl.pipeline([sl.dedupe], id_field="id")
    with sl.instrument(audit=path, log_level="error"), sl.bind(user=f"user-{os.getpid()}"):
        while True:
            try:
                with sl.trace() as traced:
                    pipe([{"id": 1, "text": "a record"}])
                line = f"acknowledged {traced.recorded[0][1].checkpoint}\n"
            except sl.AuditError as error:
                line = f"refused {error}\n"
            os.write(1, line.encode())
            time.sleep(0.002)


if __name__ == "__main__":
    _write(Path(sys.argv[1]))
