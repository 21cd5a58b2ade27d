"""What signing adds to a call, and how soon one user's runs are found in a large log."""

import json
import os
import statistics
import subprocess
import sys
import time
from contextlib import closing
from unittest import mock

import sieveline as sl
from benchmarks.everything_on import everything_on
from sieveline.audit.log.database import Database
from sieveline.audit.log.encoding import encode_run, stored_policy
from sieveline.audit.log.keys import Key
from sieveline.audit.log.signing import Signer

RUNS_A_USER = 50


def signing_cost(call, rounds=60, calls=64):
    """The calling thread's CPU seconds with everything on: signed, and with no signature made."""
    signers = [Key.sign, lambda key, message: "0" * 128]

    def timed(sign):
        with mock.patch.object(Key, "sign", sign):
            start = time.thread_time()
            for _ in range(calls):
                call()
            return (time.thread_time() - start) / calls

    with everything_on(), sl.bind(tenant="acme", user="ann@example.com", session="s-17"):
        timed(signers[0])
        pairs = [list(map(timed, signers)) for _ in range(rounds)]
    return [statistics.median(times) for times in zip(*pairs, strict=True)]


def fill_with_users(path, sample, runs):
    """Each user has `RUNS_A_USER` runs, spread over the whole log."""
    (run, receipt), signer, users = sample, Signer(), max(1, runs // RUNS_A_USER)
    policy, run = stored_policy(run.policy), run._replace(payloads=None)

    def entry(number):
        bound = {"user": f"user-{number % users}@example.com", "session": f"s-{number // 5}"}
        own = run._replace(id=os.urandom(16).hex(), bindings=bound)
        return encode_run(own, receipt, signer.key, policy)

    with closing(Database(path, on_loss=print)) as database:
        for start in range(0, runs, 5000):
            batch = list(map(entry, range(start, min(start + 5000, runs))))
            database.write(lambda to, batch=batch: signer.extend(to, database.log, batch))


def answer(*command):
    """What the command printed as JSON, and the seconds from its start to its exit."""
    start = time.perf_counter()
    output = subprocess.check_output(
        [sys.executable, "-m", "sieveline", "audit", *command, "--json"]
    )
    return json.loads(output), time.perf_counter() - start
