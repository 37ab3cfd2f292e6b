"""The ordered map, the prefetcher and the latest-value slot."""

import itertools
import threading
from contextlib import closing

import pytest

from foveate.media.threads import LatestValue, Prefetcher, map_in_order
from scripts.support.waiting import wait_until


def test_map_in_order_keeps_order_and_bounds_prefetching():
    items = itertools.count()
    with closing(map_in_order(str, items, worker_count=3, prefetch_count=4)) as results:
        assert list(itertools.islice(results, 10)) == [str(index) for index in range(10)]
    assert next(items) <= 10 + 4


def test_map_in_order_accepts_no_items():
    assert list(map_in_order(str, [], worker_count=1, prefetch_count=0)) == []


def test_prefetcher_raises_iterator_error_after_earlier_items():
    prefetcher = Prefetcher((1 / divisor for divisor in (1, 2, 0)), 3)
    assert [prefetcher.get_next(), prefetcher.get_next()] == [1, 0.5]
    with pytest.raises(ZeroDivisionError):
        prefetcher.get_next()


def test_prefetcher_stays_prefetch_count_ahead_and_stops():
    produced = []
    prefetcher = Prefetcher((produced.append(index) or index for index in itertools.count()), 2)
    wait_until(lambda: len(produced) == 2)
    prefetcher.stop()
    assert (produced, prefetcher.get_next()) == ([0, 1], None)


def test_latest_value_keeps_only_newest_value():
    slot = LatestValue()
    assert [slot.put("old"), slot.put("new")] == [True, False]
    assert [slot.take(), slot.take()] == ["new", None]


def test_latest_value_wait_ends_on_put_timeout_and_close():
    slot = LatestValue()
    threading.Timer(0.01, slot.put, ["value"]).start()
    assert slot.wait_for_change(None) == "value"
    assert slot.wait_for_change(slot.value, timeout=0.01) == "value"
    threading.Timer(0.01, slot.close).start()
    assert slot.wait_for_change(slot.value) == "value"
    assert slot.is_closed
