"""Assigns each frame of a video its index and its time.

The decoder's output defines the order of the frames. Timestamps only predict it, which spares
decoding the whole file on opening. A GOP (a keyframe and the packets up to the next one) whose
timestamps are inconsistent is decoded on opening, and any remaining error of the prediction is
corrected while reading.
"""

import heapq
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import takewhile

import numpy as np
from numpy.typing import NDArray

from foveate.media.video.packet_index import PacketIndex
from foveate.media.video.timeline import (
    compute_frame_times,
    find_clock_spans,
    find_discontinuities,
    find_irregular_intervals,
)

# H.264 and HEVC display a frame at most this many positions from that of its packet.
_MAX_REORDER_FRAMES = 16
# Both the predicted and the actual position of a frame can differ from that of its packet.
_MAX_PENDING_FRAMES = 2 * _MAX_REORDER_FRAMES

#: Takes a position in `PacketIndex.keyframe_indices`, or -1 for the first packet, and yields the
#: packet index of each frame from there, in the order in which the decoder outputs them.
type OutputOrderReader = Callable[[int], Iterable[int]]


class FrameIndex:
    """The frames of the video with `packets`. `read_output_order` decodes parts of it if needed.

    Attributes:
        times: The strictly increasing time of each frame, in seconds from the first.
        clock_spans: The offsets from the file's timestamps to `times`.
    """

    def __init__(self, packets: PacketIndex, read_output_order: OutputOrderReader) -> None:
        order, is_displayed, timestamps = _resolve_display_order(packets, read_output_order)
        self.times = compute_frame_times(timestamps, packets.nominal_interval, packets.max_gap)
        self.clock_spans = find_clock_spans(timestamps, self.times)

        # For each packet, the number of frames that are displayed before it.
        preceding_counts = np.empty(len(order), np.int64)
        preceding_counts[order] = np.cumsum(is_displayed[order]) - is_displayed[order]
        self._frame_index_by_packet = np.where(is_displayed, preceding_counts, -1)
        self._frame_index_by_keyframe = np.maximum.accumulate(
            preceding_counts[packets.keyframe_indices]
        )
        # For each keyframe, the first frame that a seek to it gives correctly.
        self._seek_start_by_keyframe = self._frame_index_by_keyframe.copy()
        if packets.has_b_frames:
            self._seek_start_by_keyframe += _count_unverified_frames(packets, order)
            np.maximum.accumulate(self._seek_start_by_keyframe, out=self._seek_start_by_keyframe)

    def find_keyframe(self, index: int) -> tuple[int, int]:
        """Return the keyframe to decode frame `index` from, and the first frame that it gives.

        The keyframe is a position in `PacketIndex.keyframe_indices`, or -1 for the first packet.
        """
        keyframe = int(np.searchsorted(self._seek_start_by_keyframe, index, side="right")) - 1
        return keyframe, int(self._seek_start_by_keyframe[keyframe]) if keyframe >= 0 else 0

    def assign_indices[Item](
        self, keyframe: int, decoded_items: Iterable[tuple[int, Item]]
    ) -> Iterator[tuple[int, Item]]:
        """Yield (frame index, item) in the decoder's order. The indices of lost frames are skipped.

        `decoded_items` is the decoder's output from `keyframe` on, as (packet index, item). If a
        predicted index is not the next one, items are held back until the next one appears, and
        they take the predicted indices in ascending order.
        """
        next_index = int(self._frame_index_by_keyframe[keyframe]) if keyframe >= 0 else 0
        pending_items: deque[Item] = deque()
        index_heap: list[int] = []
        for packet_index, item in decoded_items:
            predicted_index = int(self._frame_index_by_packet[packet_index])
            if predicted_index < next_index or predicted_index in index_heap:
                continue
            pending_items.append(item)
            heapq.heappush(index_heap, predicted_index)
            while index_heap and (
                index_heap[0] == next_index or len(index_heap) > _MAX_PENDING_FRAMES
            ):
                index = heapq.heappop(index_heap)
                next_index = index + 1
                yield index, pending_items.popleft()
        yield from zip(sorted(index_heap), pending_items, strict=True)


def _resolve_display_order(
    packets: PacketIndex, read_output_order: OutputOrderReader
) -> tuple[NDArray[np.int64], NDArray[np.bool_], NDArray[np.float64]]:
    """Determine which of `packets` are displayed, and in which order.

    Returns:
        The indices of all packets in display order; for each packet in file order, whether it is
        displayed; and the timestamp of each displayed frame in seconds.
    """
    packet_count = len(packets.timestamps)
    # Each packet's GOP, as a position in `keyframe_indices`; -1 before the first keyframe.
    gops = np.searchsorted(packets.keyframe_indices, np.arange(packet_count), side="right") - 1
    predicted_order = np.lexsort((packets.timestamps, gops))
    order = predicted_order.copy()
    is_displayed = packets.is_displayed.copy()
    if packets.needs_decoding:
        is_displayed = _apply_output_order(order, read_output_order(-1), range(packet_count))
        # These timestamps may be in decoding order, so they remain sorted.
        timestamp_order = predicted_order[is_displayed[predicted_order]]
        return order, is_displayed, packets.timestamps[timestamp_order]

    is_decoded = np.zeros(packet_count, bool)
    gop_starts = [*packets.keyframe_indices.tolist(), packet_count]
    for gop_range in _find_unreliable_gops(packets, gops, predicted_order):
        packet_range = range(gop_starts[gop_range.start], gop_starts[gop_range.stop])
        is_decoded |= _apply_output_order(order, read_output_order(gop_range.start), packet_range)
    is_displayed &= is_decoded | ~_find_leading_packets(packets, gops)
    return order, is_displayed, packets.timestamps[order[is_displayed[order]]]


def _count_unverified_frames(packets: PacketIndex, order: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return, for each GOP, how many of its first frames may need the previous GOP.

    A seek to a keyframe loses the frames that are displayed before it, and must know their number.
    Timestamps do not prove it if they are irregular, or if `order` does not reorder the GOP, since
    they may then be in decoding order.
    """
    gop_bounds = np.append(packets.keyframe_indices, len(order))
    gop_lengths = np.diff(gop_bounds)
    # `order` keeps each GOP within its bounds, so differences of these totals are counts by GOP.
    reordered_totals = np.append(0, np.cumsum(order != np.arange(len(order))))
    is_irregular = find_irregular_intervals(packets.timestamps[order])
    irregular_totals = np.append([0, 0], np.cumsum(is_irregular))
    is_unverified = np.diff(reordered_totals[gop_bounds]) == 0
    is_unverified |= np.diff(irregular_totals[gop_bounds]) > 0
    is_unverified &= gop_lengths > 1
    is_unverified[:1] = False
    return np.where(is_unverified, np.minimum(gop_lengths, _MAX_REORDER_FRAMES + 1), 0)


def _find_leading_packets(packets: PacketIndex, gops: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Mark the packets that follow the first keyframe with an earlier timestamp.

    If that timestamp is correct, they refer to frames that the file does not contain.
    """
    if not len(packets.keyframe_indices):
        return np.zeros(len(gops), bool)
    is_earlier = packets.timestamps < packets.timestamps[packets.keyframe_indices[0]]
    is_leading: NDArray[np.bool_] = (gops == 0) & is_earlier
    return is_leading


def _find_unreliable_gops(
    packets: PacketIndex, gops: NDArray[np.int64], predicted_order: NDArray[np.int64]
) -> list[range]:
    """Return the runs of GOPs whose timestamps reorder their frames, but cannot be trusted to."""
    order = predicted_order[packets.is_displayed[predicted_order]]
    displacements = np.abs(order - np.sort(order))
    reordered_gops = gops[order[displacements > 0]]
    if packets.has_b_frames:
        is_suspect = displacements > _MAX_REORDER_FRAMES
        is_suspect |= _find_leading_packets(packets, gops)[order]
        is_discontinuity = find_discontinuities(packets.timestamps[order], packets.max_gap)
        is_suspect[1:] |= is_discontinuity
        is_suspect[:-1] |= is_discontinuity
        reordered_gops = np.intersect1d(reordered_gops, gops[order[is_suspect]])
    # The frames of an open GOP also need the previous one.
    unreliable_gops = np.union1d(reordered_gops, reordered_gops - 1)
    unreliable_gops = unreliable_gops[unreliable_gops >= 0]
    runs = np.split(unreliable_gops, np.flatnonzero(np.diff(unreliable_gops) > 1) + 1)
    return [range(run[0], run[-1] + 1) for run in runs if len(run)]


def _apply_output_order(
    order: NDArray[np.int64], decoded_indices: Iterable[int], packet_range: range
) -> NDArray[np.bool_]:
    """Rearrange the packets of `packet_range` within `order` to follow `decoded_indices`.

    A packet that gives no frame keeps its position. Return whether each packet gave a frame.
    """
    stop_index = packet_range.stop + _MAX_REORDER_FRAMES
    indices = dict.fromkeys(takewhile(lambda index: index < stop_index, decoded_indices))
    output_order = [index for index in indices if index in packet_range]
    is_decoded = np.zeros(len(order), bool)
    is_decoded[output_order] = True
    order[is_decoded[order]] = output_order
    return is_decoded
