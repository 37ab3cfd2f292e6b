"""Rewrites the timestamps of an MPEG-TS file to values that no muxer would accept."""

VIDEO_STREAM_ID = 0xE0
AUDIO_STREAM_ID = 0xC0

_PACKET_BYTES = 188
_TICKS_PER_SECOND = 90_000
# A timestamp has 33 bits, stored in 5 bytes as three fields: (value shift, stored shift, mask).
_TIMESTAMP_FIELDS = ((30, 33, 0x7), (15, 17, 0x7FFF), (0, 1, 0x7FFF))


def rewrite_timestamps(path, map_timestamp, stream_id=VIDEO_STREAM_ID):
    """Replace each PTS and DTS of the stream `stream_id` in the file `path`, and return `path`.

    `map_timestamp` takes the index of a PES packet and its timestamp, and returns the new one. Both
    timestamps are in seconds.
    """
    data = bytearray(path.read_bytes())
    for index, header_offset in enumerate(_find_pes_headers(data, stream_id)):
        has_dts = data[header_offset + 7] & 0x40
        for offset in (header_offset + 9, header_offset + 14)[: 2 if has_dts else 1]:
            stored = int.from_bytes(data[offset : offset + 5])
            ticks = sum((stored >> at & mask) << shift for shift, at, mask in _TIMESTAMP_FIELDS)
            ticks = round(map_timestamp(index, ticks / _TICKS_PER_SECOND) * _TICKS_PER_SECOND)
            for shift, at, mask in _TIMESTAMP_FIELDS:
                stored = stored & ~(mask << at) | (ticks >> shift & mask) << at
            data[offset : offset + 5] = stored.to_bytes(5)
    path.write_bytes(data)
    return path


def _find_pes_headers(data, stream_id):
    for start in range(0, len(data), _PACKET_BYTES):
        payload_offset = start + 4
        if data[start + 3] & 0x20:  # An adaptation field precedes the payload.
            payload_offset += 1 + data[payload_offset]
        starts_pes_packet = data[start + 1] & 0x40
        if starts_pes_packet and data.startswith(bytes([0, 0, 1, stream_id]), payload_offset):
            yield payload_offset
