"""A child that is forked while other threads are in calls. Each test forks a process of its own."""

import os
import subprocess
import sys

PRELUDE = """
import os, signal, threading, time, warnings
import numpy as np
import cuframe

warnings.simplefilter("ignore", DeprecationWarning)
picture = np.full((200, 200, 3), 7, "u1")

def in_a_child(work):
    child = os.fork()
    if child == 0:
        # A child that hangs is ended by this signal.
        signal.alarm(60)
        os._exit(0 if work() else 1)
    return os.waitpid(child, 0)[1] == 0
"""


def run(code):
    # Two threads for each pool keep a fork cheap on a large machine.
    threads = {"RAYON_NUM_THREADS": "2", "OPENBLAS_NUM_THREADS": "1"}
    subprocess.run([sys.executable, "-c", PRELUDE + code], check=True, env=os.environ | threads)


def test_a_child_uses_and_drops_what_other_threads_were_using():
    run("""
shrink, prepare = cuframe.Filter("scale=8:8:interp_algo=lanczos"), cuframe.Preprocess(1, dtype="uint8")
boxes = np.array([[0, 0, 0, 1, 1]], "f4")

def keep_filtering():
    for n in range(10**9):
        shrink(picture[: 5 + n % 97, : 5 + n % 89])

def keep_preparing():
    # The filter's cache is locked once for each picture.
    while True:
        prepare(np.broadcast_to(picture, (3000, 200, 200, 3)), boxes)

def use_and_drop():
    global shrink, prepare
    is_right = (shrink(picture) == 7).all() and (prepare(picture) == 7).all()
    del shrink, prepare
    return is_right

for work in keep_filtering, keep_preparing:
    threading.Thread(target=work, daemon=True).start()
for fork in range(300):
    time.sleep(0.001)
    assert in_a_child(use_and_drop), f"the child of fork {fork} failed"
os._exit(0)
""")


def test_a_child_is_forked_during_the_first_call_of_a_process():
    run("""
def first_calls():
    picture.flags.writeable = False
    batch = cuframe.Preprocess(4, dtype="uint8")([cuframe.Frame(picture)], flips=[True])
    return (batch == 7).all() and (cuframe.Filter("hflip")(picture) == 7).all()

def fork_during_first_calls(turns):
    threading.Thread(target=first_calls).start()
    for _ in range(turns):
        time.sleep(0)
    return in_a_child(first_calls)

for attempt in range(100):
    assert in_a_child(lambda: fork_during_first_calls(attempt % 20)), f"attempt {attempt} failed"
""")
