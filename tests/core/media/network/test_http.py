"""Files and HLS playlists over HTTP and HTTPS, from servers on the loopback interface."""

import logging
import tempfile
import time
from email.utils import formatdate
from itertools import islice

import numpy as np
import pytest

from foveate import open_source
from foveate.errors import SourceError
from foveate.media.live import base
from foveate.media.network import hls, response_type
from foveate.media.network.http import HttpClient
from scripts.support.waiting import wait_until
from tests.support.file_server import Fault, create_tls_context, serve_directory
from tests.support.seek_checks import assert_seeks_exactly
from tests.support.synthetic_video import (
    compute_mean_absolute_error,
    make_scene_image,
    make_scene_images,
    write_image_sequence,
    write_video,
)

IMAGES = make_scene_images(24)


@pytest.fixture
def server(tmp_path):
    with serve_directory(tmp_path) as server:
        yield server


def write_playlist(directory, **muxer_options):
    return write_video(directory / "a.m3u8", IMAGES, muxer={"hls_time": "0.3", **muxer_options})


def add_credentials(url, credentials):
    return url.replace("://", f"://{credentials}@")


def assert_reads_complete_video(url):
    with open_source(url) as source:
        images = [frame.image for frame in source]
        assert (len(images), source.live, source.problem) == (24, False, None)
        assert compute_mean_absolute_error(images[20], IMAGES[20]) < 4
        assert compute_mean_absolute_error(source.frame_at(10).image, images[10]) == 0


@pytest.mark.parametrize("supports_ranges", [False, True])
@pytest.mark.parametrize("name", ["é a@2x.mp4", "a.mkv", "a.m3u8"])
def test_remote_file_is_transferred_once_and_leaves_no_temporary_file(
    tmp_path, server, monkeypatch, name, supports_ranges
):
    if name == "a.m3u8":
        write_playlist(tmp_path)
    else:
        write_video(tmp_path / name, IMAGES)
    file_sizes = {path.name: path.stat().st_size for path in tmp_path.iterdir()}
    temporary_directory = tmp_path / "temporary"
    temporary_directory.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary_directory))
    server.supports_ranges = supports_ranges
    assert_reads_complete_video(f"{server.url}/{name}")
    assert server.sent_bytes == file_sizes
    assert not list(temporary_directory.iterdir())


def test_interrupted_download_is_resumed_or_reported_as_truncated(tmp_path, server):
    file_size = write_video(tmp_path / "a.mkv", IMAGES).stat().st_size
    server.max_response_bytes = file_size * 2 // 3
    assert_reads_complete_video(f"{server.url}/a.mkv")
    server.supports_ranges = False
    with open_source(f"{server.url}/a.mkv") as source:
        assert source.problem.startswith(f"{server.url}/a.mkv breaks off")


def test_stream_without_content_length_is_live(tmp_path, server):
    write_video(tmp_path / "a.flv", IMAGES)
    server.sends_content_length = False
    with open_source(f"{server.url}/a.flv") as source:
        assert source.live
        assert compute_mean_absolute_error(list(source)[-1].image, IMAGES[-1]) < 4


def test_remote_image_opens_as_still_source(tmp_path, server):
    write_image_sequence(tmp_path, [make_scene_image()], "a.png")
    with open_source(f"{server.url}/a.png") as source:
        assert (source.still, source.paths) == (True, ())
        assert compute_mean_absolute_error(source.frame_at(0).image, make_scene_image()) == 0


@pytest.mark.parametrize(
    "muxer_options",
    [
        {"hls_flags": "single_file"},
        {"hls_segment_type": "fmp4"},
        {"hls_segment_type": "fmp4", "hls_flags": "single_file"},
        {"hls_key_info_file": "key.txt"},
    ],
)
def test_hls_with_byte_ranges_fmp4_or_encryption_is_read(
    tmp_path, server, monkeypatch, muxer_options
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.key").write_bytes(bytes(range(16)))
    (tmp_path / "key.txt").write_text("a.key\na.key\n")
    write_playlist(tmp_path, **muxer_options)
    assert_reads_complete_video(f"{server.url}/a.m3u8")


@pytest.mark.parametrize("auth_scheme", ["Basic", "Digest"])
def test_redirected_playlist_is_read_with_authentication(tmp_path, server, auth_scheme):
    (tmp_path / "real").mkdir()
    write_playlist(tmp_path / "real")
    (tmp_path / "all.m3u8").write_text("#EXTM3U\r\n#EXT-X-STREAM-INF:BANDWIDTH=1\r\nb.m3u8\r\n")
    server.redirects = {"b.m3u8": "/real/a.m3u8"}
    server.credentials = "me", "p@ss"
    server.auth_scheme = auth_scheme
    with pytest.raises(SourceError, match="401"):
        open_source(add_credentials(server.url, "me:wrong") + "/all.m3u8")
    assert_reads_complete_video(add_credentials(server.url, "me:p%40ss") + "/all.m3u8")


def test_unsupported_auth_scheme_reports_status_401_and_gets_no_credentials(server):
    server.credentials = "me", "s3cret"
    server.auth_scheme = "Bearer"
    with pytest.raises(SourceError, match="status 401"):
        open_source(add_credentials(server.url, "me:s3cret") + "/a.mkv")
    assert server.authorization_headers == [None]


def test_live_playlist_opens_as_live_source(tmp_path, server):
    write_playlist(tmp_path, hls_flags="omit_endlist")
    with open_source(f"{server.url}/a.m3u8") as source:
        assert source.live
        assert [frame.size for frame in islice(source, 3)] == [(96, 64)] * 3


def test_missing_segment_is_reported(tmp_path, server):
    write_playlist(tmp_path)
    (tmp_path / "a1.ts").unlink()
    with open_source(f"{server.url}/a.m3u8") as source:
        assert "404" in source.problem


def test_certificate_is_rejected_unless_in_ssl_cert_file(tmp_path, monkeypatch):
    write_video(tmp_path / "a.mkv", IMAGES)
    with serve_directory(tmp_path, create_tls_context(tmp_path, "trusted")) as server:
        with pytest.raises(SourceError, match="certificate is not trusted"):
            open_source(f"{server.url}/a.mkv")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "trusted.pem"))
        assert_reads_complete_video(f"{server.url}/a.mkv")


@pytest.mark.parametrize("muxer_options", [{}, {"hls_flags": "omit_endlist"}])
def test_segment_with_untrusted_certificate_is_rejected(tmp_path, monkeypatch, muxer_options):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "trusted.pem"))
    with (
        serve_directory(tmp_path, create_tls_context(tmp_path, "trusted")) as server,
        serve_directory(tmp_path, create_tls_context(tmp_path, "untrusted")) as untrusted_server,
    ):
        write_playlist(tmp_path, hls_base_url=f"{untrusted_server.url}/", **muxer_options)
        with pytest.raises(SourceError, match="certificate is not trusted"):
            open_source(f"{server.url}/a.m3u8")
        assert not untrusted_server.sent_bytes
        write_playlist(tmp_path, hls_base_url=f"{server.url}/", **muxer_options)
        open_source(f"{server.url}/a.m3u8").close()


def test_playlist_and_redirect_cannot_open_local_file(tmp_path, server):
    write_playlist(tmp_path, hls_base_url=f"{tmp_path.as_uri()}/")
    server.redirects = {"b.ts": (tmp_path / "a0.ts").as_uri()}
    for name in ("a.m3u8", "b.ts"):
        with pytest.raises(SourceError):
            open_source(f"{server.url}/{name}")


@pytest.mark.parametrize("name", ["a.m3u8", "redirected.ts"])
def test_credentials_are_not_sent_to_another_origin(tmp_path, server, name):
    with serve_directory(tmp_path) as other_server:
        server.credentials = other_server.credentials = "me", "s3cret"
        server.redirects = {"redirected.ts": f"{other_server.url}/a0.ts"}
        write_playlist(tmp_path, hls_base_url=f"{other_server.url}/")
        with pytest.raises(SourceError, match="401"):
            open_source(add_credentials(server.url, "me:s3cret") + f"/{name}")
        assert set(other_server.authorization_headers) == {None}


def test_debug_log_contains_no_url_secret(tmp_path, server, caplog):
    write_video(tmp_path / "a.mkv", IMAGES)
    server.redirects = {"b.mkv": "/a.mkv?token=s3cret"}
    with caplog.at_level(logging.DEBUG):
        assert_reads_complete_video(f"{server.url}/b.mkv?token=s3cret")
    assert "s3cret" not in caplog.text


def test_unreadable_url_raises_error_with_cause(tmp_path, server):
    (tmp_path / "a.mpd").write_text('<?xml version="1.0"?>\n<MPD xmlns="urn:mpeg:dash"></MPD>')
    (tmp_path / "a.mp4").write_text("junk" * 99)
    server.redirects = {"loop.mp4": "/loop.mp4"}
    expected_messages = {
        f"{server.url}/absent.mp4": r"absent\.mp4.*404",
        f"{server.url}/loop.mp4": "status 302",
        f"{server.url}/a.mpd": "DASH",
        f"{server.url}/a.mp4": rf"read {server.url}/a\.mp4: it is not a video",
        server.url.replace("http", "srt"): "must start with",
        "http://[": "not valid",
    }
    for url, message in expected_messages.items():
        with pytest.raises(SourceError, match=message):
            open_source(url)


@pytest.mark.parametrize("etag_format", ['"{}"', 'W/"{}"', '"constant"', None])
def test_file_that_changes_during_download_is_read_in_one_version(tmp_path, server, etag_format):
    path = tmp_path / "a.y4m"
    old_data = write_video(path, make_scene_images(24, seed=1), "rawvideo").read_bytes()
    write_video(path, IMAGES, "rawvideo")
    server.etag_format = etag_format
    server.faults["a.y4m"] = [Fault(body=old_data, max_bytes=len(old_data) // 3)]
    with open_source(f"{server.url}/a.y4m") as source:
        assert source.problem is None
        for frame, image in zip(source, IMAGES, strict=True):
            assert compute_mean_absolute_error(frame.image, image) < 4


def test_download_with_strong_etag_is_resumed_after_status_503(tmp_path, server):
    file_size = write_video(tmp_path / "a.mp4", IMAGES).stat().st_size
    server.etag_format = '"{}"'
    server.faults["a.mp4"] = [Fault(max_bytes=file_size // 2), Fault(503)]
    assert_reads_complete_video(f"{server.url}/a.mp4")
    assert server.sent_bytes["a.mp4"] < 1.3 * file_size


def test_failed_download_is_reported_with_its_status(tmp_path, server):
    for name in ("a.mp4", "a.mkv"):
        file_size = write_video(tmp_path / name, IMAGES).stat().st_size
        unavailable = Fault(503, {"Retry-After": "3600"})
        server.faults[name] = [Fault(max_bytes=file_size * 2 // 3), unavailable]
    with pytest.raises(SourceError, match="status 503, and asks for a retry after 3600 s"):
        open_source(f"{server.url}/a.mp4")
    with open_source(f"{server.url}/a.mkv") as source:
        assert "status 503" in source.problem


@pytest.mark.parametrize("is_date", [False, True])
def test_request_is_repeated_after_retry_after(tmp_path, server, is_date):
    write_video(tmp_path / "a.mkv", IMAGES)
    retry_after = formatdate(time.time() + 3, usegmt=True) if is_date else "1"
    server.faults["a.mkv"] = [Fault(429, {"Retry-After": retry_after})]
    assert_reads_complete_video(f"{server.url}/a.mkv")
    first_time, second_time = server.request_times["a.mkv"]
    assert second_time - first_time >= 1


def test_live_source_reconnects_after_retry_after(tmp_path, server, monkeypatch):
    monkeypatch.setattr(base, "RETRY_INTERVAL_SECONDS", 0.01)
    write_video(tmp_path / "a.ts", IMAGES)
    server.sends_content_length = False
    server.faults["a.ts"] = [Fault(), Fault(503, {"Retry-After": "1"})]
    request_times = server.request_times["a.ts"]
    with open_source(f"{server.url}/a.ts"):
        wait_until(lambda: len(request_times) > 2)
    assert request_times[2] - request_times[1] >= 1


@pytest.mark.parametrize("variable", ["ALL_PROXY", "HTTP_PROXY"])
@pytest.mark.parametrize("scheme", ["socks4", "socks5"])
def test_socks_proxy_raises_error_that_names_variable(server, monkeypatch, variable, scheme):
    for name in (variable.lower(), "NO_PROXY", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv(variable, server.url.replace("http", scheme))
    with pytest.raises(SourceError, match=f"proxy in .*{variable}.* is not supported"):
        open_source(f"{server.url}/a.mkv")


@pytest.mark.parametrize(
    ("name", "muxer"),
    [("a.mp4", None), ("a.mp4", {"movflags": "+faststart"}), ("a.mkv", None), ("a.avi", None)],
)
def test_chunked_video_file_is_seekable(tmp_path, server, monkeypatch, name, muxer):
    monkeypatch.setattr(response_type, "_PROBE_SECONDS", 0)
    write_video(tmp_path / name, IMAGES, muxer=muxer)
    server.chunk_interval = 0
    assert_reads_complete_video(f"{server.url}/{name}")


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp"])
def test_chunked_image_is_still_source(tmp_path, server, monkeypatch, name):
    monkeypatch.setattr(response_type, "_PROBE_SECONDS", 0)
    write_image_sequence(tmp_path, [make_scene_image()], name)
    server.chunk_interval = 0
    with open_source(f"{server.url}/{name}") as source:
        assert source.still


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.ts", {}),
        ("a.mp4", {"muxer": {"movflags": "frag_keyframe+empty_moov"}}),
        ("a.webm", {"codec": "libvpx", "muxer": {"live": "1"}}),
        ("a.mjpeg", {"codec": "mjpeg", "pix_fmt": "yuvj420p"}),
    ],
)
@pytest.mark.parametrize(("probe_seconds", "is_live"), [(0, True), (60, False)])
def test_chunked_stream_format_is_live_unless_it_ends_during_probe(
    tmp_path, server, monkeypatch, name, options, probe_seconds, is_live
):
    monkeypatch.setattr(response_type, "_PROBE_SECONDS", probe_seconds)
    write_video(tmp_path / name, IMAGES, **options)
    server.chunk_interval = 0
    with open_source(f"{server.url}/{name}") as source:
        assert source.live == is_live


def test_interrupted_chunked_file_is_downloaded_again(tmp_path, server):
    write_video(tmp_path / "a.mp4", IMAGES)
    server.chunk_interval = 0
    server.faults["a.mp4"] = [Fault(max_bytes=1500)]
    assert_reads_complete_video(f"{server.url}/a.mp4")


@pytest.mark.parametrize("segment_type", ["mpegts", "fmp4"])
@pytest.mark.parametrize(
    ("fault", "sends_content_length"),
    [
        (Fault(502), True),
        (Fault(404), True),
        (Fault(body=b""), True),
        (Fault(max_bytes=500), True),
        (Fault(max_bytes=500), False),
    ],
)
def test_segment_that_fails_once_is_requested_again(
    tmp_path, server, segment_type, fault, sends_content_length
):
    write_playlist(tmp_path, hls_segment_type=segment_type)
    server.sends_content_length = sends_content_length
    server.faults["a1.ts"] = [fault]
    server.faults["a1.m4s"] = [fault]
    assert_reads_complete_video(f"{server.url}/a.m3u8")


def test_segment_that_fails_while_indexing_shifts_no_later_frame(tmp_path, server):
    write_playlist(tmp_path)
    server.faults["a1.ts"] = [Fault(503, {"Retry-After": "3600"})]
    with open_source(f"{server.url}/a.m3u8") as source:
        assert "status 503" in source.problem
        assert source.times == pytest.approx(np.r_[0:8, 16:24] / 25)
        for frame in source:
            errors = [compute_mean_absolute_error(frame.image, image) for image in IMAGES]
            assert np.argmin(errors) == round(frame.time * 25)
        assert_seeks_exactly(source)


@pytest.mark.parametrize("segment_index", [0, 25])
def test_interrupt_during_segment_request_ends_opening(
    tmp_path, server, monkeypatch, segment_index
):
    get_response = HttpClient.get

    def interrupt_at_segment(client, url, *arguments, **options):
        if url.endswith(f"/a{segment_index}.ts"):
            raise KeyboardInterrupt
        return get_response(client, url, *arguments, **options)

    write_video(tmp_path / "a.m3u8", IMAGES * 10, muxer={"hls_time": "0.3", "hls_list_size": "0"})
    monkeypatch.setattr(HttpClient, "get", interrupt_at_segment)
    with pytest.raises(KeyboardInterrupt):
        open_source(f"{server.url}/a.m3u8")
    assert f"a{segment_index + 1}.ts" not in server.sent_bytes


def test_byte_ranges_with_same_offset_lose_no_frame(tmp_path, server):
    write_playlist(tmp_path)
    segments = [(tmp_path / f"a{index}.ts").read_bytes() for index in range(3)]
    (tmp_path / "all.ts").write_bytes(b"".join(segments))
    lines = ["#EXTM3U", "#EXT-X-TARGETDURATION:1", '#EXT-X-MAP:URI="all.ts",BYTERANGE="564@0"']
    lines += ["#EXTINF:0.96,", f"#EXT-X-BYTERANGE:{sum(map(len, segments))}@0", "all.ts"]
    (tmp_path / "a.m3u8").write_text("\n".join([*lines, "#EXT-X-ENDLIST"]))
    assert_reads_complete_video(f"{server.url}/a.m3u8")


@pytest.mark.parametrize("segment_name", ["segment%d", "segment%d.jpg"])
def test_segments_with_any_suffix_are_read(tmp_path, server, segment_name):
    write_playlist(tmp_path, hls_segment_filename=str(tmp_path / segment_name))
    assert_reads_complete_video(f"{server.url}/a.m3u8")


def test_vod_playlist_without_end_tag_is_seekable(tmp_path, server):
    path = write_playlist(tmp_path, hls_playlist_type="vod")
    path.write_text(path.read_text().replace("#EXT-X-ENDLIST", ""))
    assert_reads_complete_video(f"{server.url}/a.m3u8")


def test_segments_with_identical_first_frames_seek_exactly(tmp_path, server):
    images = [IMAGES[index if index % 8 else 0] for index in range(24)] * 2
    muxer = {"hls_time": "0.3", "hls_list_size": "0"}
    write_video(tmp_path / "a.m3u8", images, "mpeg2video", muxer=muxer, qmin=4, qmax=4)
    with open_source(f"{server.url}/a.m3u8") as source:
        assert_seeks_exactly(source)


@pytest.mark.parametrize("reload_faults", [[], [Fault(404)] * 3])
def test_live_playlist_that_ends_is_not_replayed(tmp_path, server, monkeypatch, reload_faults):
    monkeypatch.setattr(base, "RETRY_INTERVAL_SECONDS", 0.01)
    playlist = write_playlist(tmp_path).read_bytes()
    live_playlist = playlist.replace(b"#EXT-X-ENDLIST", b"")
    server.faults["a.m3u8"] = [Fault(body=live_playlist), *reload_faults]
    with open_source(f"{server.url}/a.m3u8") as source:
        assert source.live
        assert max(frame.index for frame in islice(source, 50)) < 24


def test_reconnect_to_stalled_playlist_repeats_no_frame(tmp_path, server, monkeypatch):
    monkeypatch.setattr(base, "RETRY_INTERVAL_SECONDS", 0.01)
    monkeypatch.setitem(hls._DEMUXER_OPTIONS, "max_reload", "2")
    write_playlist(tmp_path, hls_flags="omit_endlist")
    with open_source(f"{server.url}/a.m3u8") as source:
        wait_until(lambda: len(server.request_times["a0.ts"]) > 2)
        assert next(iter(source)).index < 24
