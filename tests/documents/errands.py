"""Jobs for a worker. This module imports no Django, so that a worker can load it."""

import os
import re
import signal
import sys
import time
import tracemalloc
from pathlib import Path


def loaded(names):
    return sorted(set(names) & set(sys.modules))


def spin_in_native_code(pid_file=None):
    if pid_file:
        Path(pid_file + ".part").write_text(str(os.getpid()))
        Path(pid_file + ".part").rename(pid_file)
    re.fullmatch(r"(a+)+b", "a" * 99)


def hold(started, release):
    started.touch()
    while not release.exists():
        time.sleep(0.01)


def end_by(number):
    signal.raise_signal(number)


def chatter():
    os.write(1, b"noise\n")
    return "answer"


def fail_with_what_cannot_be_pickled():
    raise ValueError(lambda: None)


def without_module(name, function, *arguments):
    before = sys.modules.get(name)
    sys.modules[name] = None
    try:
        return function(*arguments)
    finally:
        del sys.modules[name]
        sys.modules.update({name: before} if before else {})


def with_peak_memory(function):
    tracemalloc.start()
    try:
        return function(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def with_bytes_read(function):
    def total():
        return int(Path("/proc/self/io").read_text().split()[1])

    function()  # Loads the parser.
    before = total()
    return function(), total() - before


def environment():
    return dict(os.environ)
