"""Keep OpenCV to the calling thread for a while, and then give the program its own setting back."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import cv2

_lock = threading.Lock()
_users = _threads = 0  # the blocks that are open, and the setting from before the first of them


@contextmanager
def one_opencv_thread() -> Iterator[None]:
    """OpenCV's threads spin after each call. On small pictures that burns other cores, and saves no time."""
    global _users, _threads
    with _lock:
        if not _users and (_threads := cv2.getNumThreads()) > 1:
            cv2.setNumThreads(0)
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users and _threads > 1:
                cv2.setNumThreads(_threads)
