"""Video through PyAV: frame-exact decoding, pixel conversion, audio and H.264 encoding.

`source.VideoSource` reads a file. `packet_index` maps its packets to frames, `decoder` decodes from
a keyframe, and `frame` converts the decoded images on demand. `writer.VideoWriter` writes a file.
"""

from foveate.optional_packages import explain_missing_package

# Python imports this package before any of its modules, which all need av.
with explain_missing_package():
    import av  # noqa: F401
