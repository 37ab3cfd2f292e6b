"""Frame scheduling, on a simulated clock."""

import random

import numpy as np
import pytest

from foveate_app.player.playback.playhead import Playhead

FRAME_COUNT = 100
FRAME_RATE = 25


def start_playhead(start_index=0):
    """Return a playing playhead that delivered frame `start_index` at clock time 0."""
    playhead = Playhead(np.arange(FRAME_COUNT) / FRAME_RATE, FRAME_COUNT / FRAME_RATE)
    playhead.seek(start_index)
    playhead.start_playback(0.0)
    deliver_next_frame(playhead, 0.0)
    return playhead


def deliver_next_frame(playhead, clock_time):
    """Schedule a frame of `playhead` at `clock_time`, deliver it once it is due, and return it."""
    frame = playhead.schedule_next_frame(clock_time)
    playhead.advance_to_frame(frame, max(clock_time, frame.due_time))
    return frame


@pytest.mark.parametrize("speed", [0.25, 1.0, 4.0])
def test_due_times_equal_frame_times_divided_by_speed(speed):
    playhead = Playhead(np.array([0, 0.005, 1.575, 1.6]), 1.7)
    playhead.set_speed(speed, 0.0)
    playhead.start_playback(10.0)
    delays = [deliver_next_frame(playhead, 10.0).due_time - 10 for _ in range(5)]
    assert delays == pytest.approx(np.array([0, 0.005, 1.575, 1.6, 1.7]) / speed)


@pytest.mark.parametrize(("speed", "expected_indices"), [(1, [1, 2, 3, 4]), (4, [4, 8, 12, 13])])
def test_late_playback_catches_up_without_discontinuity(speed, expected_indices):
    playhead = start_playhead()
    playhead.set_speed(speed, 0.0)
    frames = [deliver_next_frame(playhead, 0.125) for _ in expected_indices]
    assert [frame.index for frame in frames] == expected_indices
    assert not any(frame.is_discontinuous for frame in frames)
    assert frames[-1].due_time > 0.125


def test_lag_above_limit_slows_playback_without_skipping():
    playhead = start_playhead()
    assert deliver_next_frame(playhead, 3.0).index == 1
    assert playhead.schedule_next_frame(3.0).due_time == pytest.approx(3.04)


def test_latest_seek_replaces_pending_seeks():
    playhead = start_playhead()
    playhead.seek(30)
    frame_in_progress = playhead.schedule_next_frame(0.0)
    for index in range(31, 80):
        playhead.seek(index)
    playhead.advance_to_frame(frame_in_progress, 0.0)
    assert deliver_next_frame(playhead, 0.0).index == 79


def test_loop_wraparound_is_discontinuous():
    playhead = start_playhead(start_index=20)
    playhead.loop_range = (20, 22)
    frames = [deliver_next_frame(playhead, 0.0) for _ in range(4)]
    assert [frame.index for frame in frames] == [21, 22, 20, 21]
    assert [frame.is_discontinuous for frame in frames] == [False, False, True, False]


def test_playback_without_repeat_stops_at_end_and_restarts_at_first_frame():
    playhead = start_playhead(start_index=99)
    playhead.is_repeating = False
    assert playhead.schedule_next_frame(0.0) is None
    assert not playhead.is_playing
    playhead.start_playback(1.0)
    assert deliver_next_frame(playhead, 1.0).index == 0


def test_random_commands_keep_index_in_range_and_flag_backward_steps():
    rng = random.Random(1)
    playhead = start_playhead()
    clock_time = 0.0
    previous_index = 0
    for _ in range(5000):
        clock_time += rng.expovariate(15)
        match rng.randrange(12):
            case 0:
                playhead.seek(rng.randrange(-20, 120))
            case 1:
                loop_indices = rng.choices(range(playhead.last_index + 1), k=2)
                playhead.loop_range = tuple(sorted(loop_indices))
            case 2:
                playhead.set_speed(rng.choice([0.25, 1, 4]), clock_time)
            case 3 if rng.random() < 0.05:
                playhead.set_last_index(max(playhead.last_index - 3, 1))
        frame = deliver_next_frame(playhead, clock_time)
        assert 0 <= frame.index <= playhead.last_index
        assert frame.is_discontinuous or frame.index > previous_index
        previous_index = frame.index
