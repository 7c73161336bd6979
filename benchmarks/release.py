"""Time a chart's fit and screening on this checkout and on the first release, each in its own process."""

import io
import os
import pickle
import subprocess
import sys
import tarfile
import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import quantour as qt
from benchmarks.harness import UnavailableError, best_time

RELEASE = "332ed64"
ROOT = Path(__file__).resolve().parent.parent


@contextmanager
def released_source():
    """The release's `src`, in a temporary folder."""
    try:
        done = subprocess.run(["git", "archive", RELEASE, "src"], cwd=ROOT, check=True, capture_output=True)
    except (FileNotFoundError, subprocess.CalledProcessError) as error:
        raise UnavailableError(f"git must be able to find commit {RELEASE} in {ROOT}") from error
    with tempfile.TemporaryDirectory() as folder, tarfile.open(fileobj=io.BytesIO(done.stdout)) as archive:
        archive.extractall(folder, filter="data")
        yield Path(folder, "src")


@contextmanager
def timer(source):
    """A function that times one call in a process that has imported the quantour in `source`.

    Give it a job, such as ``partial(fit, rows)``, or nothing to repeat the last one.
    """
    command, path = [sys.executable, "-m", "benchmarks.release", source], {"PYTHONPATH": str(source)}
    with subprocess.Popen(
        command, cwd=ROOT, env=os.environ | path, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as worker:

        def seconds(job=None):
            pickle.dump(job, worker.stdin)
            worker.stdin.flush()
            return pickle.load(worker.stdout)

        yield seconds


def in_turns(*timers_and_jobs, rounds=7):
    """The best time of each job. They take turns, so a change in the machine's load reaches all of them."""
    times = [[seconds(job)] for seconds, job in timers_and_jobs]
    for _ in range(rounds - 1):
        for found, (seconds, _job) in zip(times, timers_and_jobs, strict=True):
            found.append(seconds())
    return [min(found) for found in times]


def fit(reference, **options):
    return partial(qt.growth_chart, reference, **options)


def screen(reference, rows, screening, **options):
    return partial(qt.growth_chart(reference, **options).screen, rows, **screening)


def _serve(source):
    if not Path(qt.__file__).is_relative_to(source):
        sys.exit(f"Expected the quantour in {source}, but imported {qt.__file__}.")
    while sys.stdin.buffer.peek(1):
        if job := pickle.load(sys.stdin.buffer):
            work = job()
            work()  # loads or compiles the kernels
        pickle.dump(best_time(work, most=1), sys.stdout.buffer)
        sys.stdout.flush()


if __name__ == "__main__":
    _serve(sys.argv[1])
