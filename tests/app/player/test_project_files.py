"""The project file's format, its atomic replacement, and the limits of the session store."""

import json
import os
import random
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from foveate import Attention, NotThis, media
from foveate.errors import ProjectError
from foveate.statistics import Region
from foveate_app.player.inference.marks import MarkRecord
from foveate_app.player.playback.file_reference import FileReference, compute_fingerprint
from foveate_app.player.project import session_store
from foveate_app.player.project.project import Project, ProjectModel
from foveate_app.player.project.reader import check_project_sources, read_project
from foveate_app.player.project.session_store import SessionStore
from foveate_app.player.project.writer import write_project

RELEASED_PROJECT_PATH = Path(__file__).parents[2] / "fixtures" / "3.0.0" / "discs.foveate"

# Ends the process without clean-up, as a kill does, after half of the new content is written.
KILLED_SAVE_SCRIPT = """
import dataclasses, os, pathlib, sys
from foveate_app.player.project.reader import read_project
from foveate_app.player.project.writer import write_project

def write_half_and_exit(path, content):
    with path.open("wb") as file:
        file.write(content[: len(content) // 2])
    os._exit(9)

path = pathlib.Path(sys.argv[1])
project = dataclasses.replace(read_project(path), frame_index=1)
pathlib.Path.write_bytes = write_half_and_exit
write_project(project, path)
"""


def make_project(source_path, **fields):
    model = ProjectModel(Attention().profile, is_inherited=True)
    return replace(Project(FileReference(source_path, "00"), model), **fields)


@pytest.fixture
def project_path(tmp_path):
    """A project with every optional key, whose source is in a subdirectory."""
    source_path = tmp_path / "clips" / "naïve & <b>.mp4"
    source = FileReference(source_path, "00", tmp_path / "depth")
    checkpoint = Attention().profile
    marks = (
        MarkRecord(source, 3, (10.5, 20.0), checkpoint),
        MarkRecord(FileReference(tmp_path / "b.png", "01"), 0, NotThis(1.0, 2.0, 3.0, 4.0)),
    )
    project = Project(
        source,
        ProjectModel(Attention("paper", ignore=[(1, 2, 3, 4)]).profile, marks),
        frame_index=7,
        loop_range=(2, 9),
        regions=(Region("=goal", 1.125, 2.0, 30.0, 40.0, str(source_path), 1.0, 2.5),),
        report_title="Étude",
        comparison=FileReference(tmp_path / "b.mp4", "02"),
    )
    path = tmp_path / "study.foveate"
    write_project(project, path)
    return path


def test_project_is_written_with_relative_paths_and_read_back(project_path, tmp_path):
    text = project_path.read_text()
    assert tmp_path.name not in text
    project = read_project(project_path)
    assert project.source == FileReference(
        tmp_path / "clips" / "naïve & <b>.mp4", "00", tmp_path / "depth"
    )
    assert (project.frame_index, project.loop_range, project.report_title) == (7, (2, 9), "Étude")
    assert project.regions == (Region("=goal", 1.125, 2, 30, 40, str(project.source.path), 1, 2.5),)
    assert [record.mark for record in project.model.marks] == [(10.5, 20), NotThis(1, 2, 3, 4)]
    assert [record.is_negative for record in project.model.marks] == [False, True]
    assert project.model.profile.settings == Attention("paper", ignore=[(1, 2, 3, 4)]).settings
    write_project(project, project_path)
    # Reading normalizes the model's weights, which may change their last digit.
    assert project_path.read_text().partition('"model":')[0] == text.partition('"model":')[0]


def test_mask_is_restored_without_its_file(tmp_path):
    mask_path = tmp_path / "mask.png"
    media.write_image(mask_path, np.tri(60, 80, dtype=np.uint8)[..., None].repeat(3, 2) * 255)
    attention = Attention(ignore=mask_path)
    path = tmp_path / "study.foveate"
    write_project(make_project(tmp_path / "a.mp4", model=ProjectModel(attention.profile)), path)
    mask_path.unlink()
    restored = Attention(read_project(path).model.profile)
    assert restored.profile.embedded_masks == attention.profile.embedded_masks
    assert tmp_path.name not in path.read_text()


def test_source_is_found_beside_project(project_path, tmp_path):
    adjacent_path = tmp_path / "naïve & <b>.mp4"
    adjacent_path.touch()
    project = read_project(project_path)
    assert project.source.path == adjacent_path
    assert project.regions[0].source == str(adjacent_path)


def test_kill_during_saving_leaves_previous_project(project_path):
    content = project_path.read_bytes()
    process = subprocess.run([sys.executable, "-c", KILLED_SAVE_SCRIPT, project_path])
    assert process.returncode == 9
    assert project_path.read_bytes() == content


@pytest.mark.parametrize(
    ("changes", "expected_message"),
    [
        ({"format": "foveate-profile"}, "is not a project"),
        ({"version": 2}, "upgrade foveate"),
        ({"sources": []}, r"\$\.sources"),
        ({"sources": [{"path": "a\0", "fingerprint": ""}]}, "null character"),
        ({"frame": -1}, r"\$\.frame"),
        ({"loop": [1]}, r"\$\.loop"),
        ({"comparison": 9}, "source index 9"),
        ({"colour": "red"}, "unknown field `colour`"),
        ({"regions": [{"name": "a", "x": 0, "y": 0, "width": 0, "height": 1}]}, "width=0"),
        ({"marks": [{"frame": 0, "x": 1, "y": 1, "source": 9}]}, "source index 9"),
        ({"marks": [{"frame": 3}]}, "frame 3 needs both x and y"),
        ({"marks": [{"frame": 3, "x": 1, "not_this": True}]}, "frame 3 needs both x and y"),
        ({"model_before_marks": None}, "no model_before_marks"),
        ({"model": {}}, "foveate-profile"),
    ],
)
def test_invalid_project_error_names_file_and_cause(project_path, changes, expected_message):
    project_path.write_text(json.dumps(json.loads(project_path.read_text()) | changes))
    with pytest.raises(ProjectError, match=expected_message) as error_info:
        read_project(project_path)
    assert project_path.name in str(error_info.value)


def test_truncated_or_mutated_project_is_read_or_raises_project_error(project_path):
    rng = random.Random(1)
    content = project_path.read_bytes()
    for length in range(0, len(content) - 2, 97):
        project_path.write_bytes(content[:length])
        with pytest.raises(ProjectError, match="is damaged"):
            read_project(project_path)
    error_count = 0
    for _ in range(300):
        mutated = bytearray(content)
        mutated[rng.randrange(len(mutated))] = rng.choice(b'0-9e"[{,x\xff')
        project_path.write_bytes(mutated)
        try:
            read_project(project_path)
        except ProjectError:
            error_count += 1
    assert 0 < error_count < 300


def test_missing_source_error_names_it(project_path):
    with pytest.raises(ProjectError, match=r"needs .*naïve & <b>\.mp4, which is missing"):
        check_project_sources(read_project(project_path), project_path)


def test_released_project_opens_whole(tmp_path):
    directory = shutil.copytree(RELEASED_PROJECT_PATH.parent, tmp_path / "moved")
    project = read_project(directory / RELEASED_PROJECT_PATH.name)
    assert project.source == FileReference.from_path(directory / "discs.mp4")
    assert (project.frame_index, project.loop_range) == (42, (20, 50))
    assert [(region.name, region.rectangle) for region in project.regions] == [
        ("Region 1", (20, 20, 100, 80))
    ]
    assert [(record.frame_index, record.mark) for record in project.model.marks] == [
        (10, (240, 130)),
        (30, NotThis(90, 135)),
        (50, (226, 116, 28, 28)),
    ]
    assert not Attention(project.model.marks[0].checkpoint).is_taught
    attention = Attention(project.model.profile)
    assert (attention.settings.top, attention.settings.ignore) == (4, ((280, 10, 30, 30),))
    with media.open_source(project.source.path) as source:
        spot = attention.look(source.frame_at(project.frame_index)).spots[0]
    assert (spot.x, spot.y) == pytest.approx((240, 130), abs=12)


def test_fingerprint_changes_with_content_but_not_with_location(tmp_path):
    content = bytearray(random.Random(2).randbytes(3_000_000))
    path = tmp_path / "a.mp4"
    path.write_bytes(content)
    fingerprint = compute_fingerprint(path)
    assert compute_fingerprint(shutil.copy(path, tmp_path / "b.mp4")) == fingerprint
    content[len(content) // 3] ^= 1
    path.write_bytes(content)
    assert compute_fingerprint(path) != fingerprint


def test_project_inside_frame_directory_does_not_change_its_fingerprint(tmp_path):
    for index in range(3):
        media.write_image(tmp_path / f"{index}.png", np.full((8, 8, 3), index, np.uint8))
    fingerprint = compute_fingerprint(tmp_path)
    write_project(make_project(tmp_path), tmp_path / "study.foveate")
    assert compute_fingerprint(tmp_path) == fingerprint
    (tmp_path / "2.png").unlink()
    assert compute_fingerprint(tmp_path) != fingerprint


@pytest.mark.parametrize("limit_name", ["MAX_SESSION_COUNT", "MAX_TOTAL_BYTES"])
def test_oldest_sessions_are_evicted_but_viewing_evicts_no_edits(tmp_path, monkeypatch, limit_name):
    store = SessionStore(tmp_path / "sessions")
    edited_project = make_project(tmp_path / "edited.mp4", loop_range=(1, 2))
    store.save_session(edited_project)
    (edited_path,) = tmp_path.rglob("*.foveate")
    limit = 3 if limit_name == "MAX_SESSION_COUNT" else 3.5 * edited_path.stat().st_size
    monkeypatch.setattr(session_store, limit_name, limit)
    projects = [make_project(tmp_path / f"{index}.mp4") for index in range(6)]
    for project in projects:
        # The file system's clock is too coarse to order consecutive saves.
        for path in tmp_path.rglob("*.foveate"):
            os.utime(path, (0, path.stat().st_mtime - 10))
        store.save_session(project)
    is_stored = [store.load_session(project.source) is not None for project in projects]
    assert is_stored == [False, False, False, True, True, True]
    assert store.load_session(edited_project.source).loop_range == (1, 2)
