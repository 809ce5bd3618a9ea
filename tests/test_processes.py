"""A detector and a guard work in another process, however they got there."""

import json
import os
import pickle
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from halu_guard import Detector, Guard, GuardError, ModelError
from halu_guard.schema import forks
from halu_guard.schema.errors import MissingExtraError
from halu_guard.schema.forks import holding_forks

forking = pytest.mark.skipif(not hasattr(os, "fork"), reason="This system cannot fork.")


@forking
def test_forked_and_spawned_processes_check_as_their_parent_does(tmp_path):
    command = [sys.executable, Path(__file__).with_name("forking.py"), tmp_path]
    found = json.loads(subprocess.check_output(command, timeout=1200))
    assert len(found) == 7
    assert found == dict.fromkeys(found, ["contradicts_source"] * 2)


def test_pickle_keeps_the_settings_and_holds_no_model():
    detector = Detector(preset="fast", threshold=0.123, limits={"reply": 9})
    content = pickle.dumps(detector)
    (report,) = pickle.loads(content).check_many([{"response": "Far too long."}])
    assert (report.threshold, report.error.code) == (0.123, "bad_input")
    assert len(pickle.dumps(Guard(detector))) < len(content) + 2000 < 2**20


@pytest.mark.parametrize("error", [MissingExtraError("This", "ray"), GuardError("Withheld.")])
def test_error_survives_the_way_back_from_a_worker(error):
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), str(copy)) == (type(error), str(error))


@forking
def test_child_of_a_fork_that_could_not_wait_gets_an_error_and_does_not_hang(monkeypatch):
    monkeypatch.setattr(forks, "_MOST_SECONDS", 0)
    inside, forked = threading.Event(), threading.Event()

    def check():
        with holding_forks():
            inside.set()
            forked.wait(30)

    thread = threading.Thread(target=check)
    thread.start()
    inside.wait(30)
    if not (child := os.fork()):
        try:
            Detector().check("It is.")
        except ModelError as error:
            os._exit(0 if "before forking" in str(error) else 1)
        finally:
            os._exit(1)
    forked.set()
    thread.join()
    assert os.waitpid(child, 0)[1] == 0
