import time


def until(probe, seconds=60):
    """What `probe` returns once that is true. For work that another thread or process does."""
    end = time.monotonic() + seconds
    while not (found := probe()):
        assert time.monotonic() < end, "It never happened."
        time.sleep(0.1)
    return found
