"""Queueing and cancellation of the panels' background tasks."""

import threading
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

pytest.importorskip("PyQt5")

from foveate_app.player.background.panel_worker import PanelWorker
from scripts.support.waiting import wait_until


@pytest.fixture
def worker():
    """A worker that calls receivers directly, with no GUI thread."""
    threads = SimpleNamespace(
        catch_errors=nullcontext, post_to_gui=lambda receiver, value: receiver(value)
    )
    panel_worker = PanelWorker(threads)
    yield panel_worker
    panel_worker.close()


def test_new_task_replaces_queued_task_of_same_receiver_only(worker):
    unblock_event = threading.Event()
    first_values = []
    second_values = []
    worker.submit_task(lambda: unblock_event.wait(20), lambda _value: None)
    worker.submit_task(lambda: "obsolete", first_values.append)
    worker.submit_task(lambda: "unrelated", second_values.append)
    worker.submit_task(lambda: "latest", first_values.append)
    unblock_event.set()
    wait_until(lambda: "latest" in first_values)
    assert first_values == ["latest"]
    assert second_values == ["unrelated"]


def test_task_submitted_after_close_is_ignored(worker):
    values = []
    worker.close()
    worker.submit_task(lambda: "late", values.append)
    assert values == []
