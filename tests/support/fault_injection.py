"""Fault injection: a simulated full disk, and seeded mutations of text files."""

import random
import signal
from contextlib import contextmanager

import pytest

#: Byte strings that parsers of tables and numbers tend to mishandle.
_MUTATION_TOKENS = [
    *(bytes([byte]) for byte in b",;\t|\"'\r\n\0.:-+e#0 9\xff"),
    *(b"nan", b"inf", b"1e400", b"1e300", b"9" * 400, b"1,234", b"x", b"frame", b"\xef\xbb\xbf"),
    *(character.encode() for character in "²٣½\u2028"),
]


@contextmanager
def limit_file_size(max_bytes):
    """Make any write beyond `max_bytes` of a file fail, as on a full disk."""
    resource = pytest.importorskip("resource")
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_FSIZE)
    previous_handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (max_bytes, hard_limit))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, (soft_limit, hard_limit))
        signal.signal(signal.SIGXFSZ, previous_handler)


def generate_mutations(text, count):
    """Yield `count` copies of `text` as bytes, each with one to four reproducible random edits."""
    for seed in range(count):
        rng = random.Random(seed)
        data = bytearray(text.encode())
        for _ in range(rng.randint(1, 4)):
            start = rng.randrange(len(data) + 1)
            replacement = rng.choice([b"", rng.choice(_MUTATION_TOKENS), data[start // 2 : start]])
            replaced_length = rng.choice((0, 0, 1, 1, 5))
            data[start : start + replaced_length] = replacement
        yield bytes(data)
