"""Reading the export formats of eye-tracker vendors."""

import numpy as np
import pytest

from foveate import Attention, FoveateError
from foveate.errors import TableError
from foveate.evaluation import GazeTableFormat, Model, evaluate, read_dataset
from tests.support.fault_injection import generate_mutations
from tests.support.gaze_datasets import write_gaze_dataset

# Every table holds two fixations: at (0.25, 0.75) from 80 ms for 200 ms, and at (0.5, 0.25) from
# 400 ms for 120 ms.
TOBII = "\n".join(
    [
        "Recording timestamp [\u03bcs]\tParticipant name\tEvent\tPresented Media name\t"
        "Eye movement type\tGaze event duration [ms]\tEye movement type index\t"
        "Fixation point X [MCS norm]\tFixation point Y [MCS norm]",
        "1000000\tann\t\t\tFixation\t300\t1",
        "5000000\tann\tVideoStimulusStart\tclip.mp4",
        "5040000\tann\t\tclip.mp4\tSaccade\t40\t1",
        *(
            f"{5080000 + 40000 * index}\tann\t\tclip.mp4\tFixation\t200\t2\t0,25\t0,75"
            for index in range(5)
        ),
        *(
            f"{5400000 + 40000 * index}\tann\t\tclip.mp4\tFixation\t120\t3\t0,5\t0,25"
            for index in range(3)
        ),
    ]
)
OLD_TOBII = TOBII.replace(" [\u03bcs]", "").replace(" [ms]", "").replace("[MCS norm]", "(MCSnorm)")
EYELINK = (
    "RECORDING_SESSION_LABEL\tTRIAL_INDEX\tCURRENT_FIX_START\tCURRENT_FIX_DURATION\t"
    "CURRENT_FIX_X\tCURRENT_FIX_Y\nann\t1\t80\t200\t350.0\t850.0\nann\t1\t400\t120\t600.0\t350.0\n"
)
GAZEPOINT = (
    "MEDIA_NAME,TIME(2026/01/01 10:00:00.000),FPOGX,FPOGY,FPOGS,FPOGD,FPOGID,FPOGV,\n"
    "clip,0.18,0.25,0.75,0.08,0.1,1,1,\nclip,0.28,0.25,0.75,0.08,0.2,1,1,\n"
    "clip,0.3,0.9,0.9,0.08,0.2,1,0,\nclip,0.52,0.5,0.25,0.4,0.12,2,1,\n"
)
PUPIL_CORE = (
    "id,start_timestamp,duration,start_frame_index,norm_pos_x,norm_pos_y\n"
    "0,-700.92,200,2,0.25,0.25\n1,-700.6,120,10,0.5,0.75\n"
)
PUPIL_CORE_SURFACE = (
    "world_index,fixation_id,start_timestamp,duration,norm_pos_x,norm_pos_y,on_surf\n"
    "90,4,10.08,200,0.24,0.25,True\n91,4,10.08,200,0.26,0.25,True\n99,5,10.4,120,0.5,0.75,True\n"
)
PUPIL_NEON = (
    "recording id,fixation id,start timestamp [ns],duration [ms],fixation x [normalized],"
    "fixation y [normalized]\nr,1,1768471200080000000,200,0.25,0.75\n"
    "r,2,1768471200400000000,120,0.5,0.25\n"
)
GENERIC_TABLE = "at,long,x,y\n0.08,200,0.25,0.25\n0.4,120,0.5,0.75\n"
GENERIC_OPTIONS = {"columns": {"t_ms": "at", "duration_ms": "long"}, "rectangle": (0, 0, 1, 1)}
UNITS_IN_HEADER_OPTIONS = GENERIC_OPTIONS | {
    "columns": {"t_ms": "at (s)", "duration_ms": "long_ms"},
    "y_up": True,
}


@pytest.fixture
def read_fixations(tmp_path):
    def write_and_read(table, **format_options):
        clip = write_gaze_dataset(tmp_path, table, with_clip=True) / "stimuli" / "clip.mp4"
        dataset = read_dataset(
            tmp_path, stimuli=clip, table_format=GazeTableFormat(**format_options)
        )
        return dataset.stimuli[0].fixations

    return write_and_read


@pytest.mark.parametrize(
    ("table", "format_options"),
    [
        (TOBII, {}),
        (OLD_TOBII, {"time_unit": "us"}),
        (EYELINK, {"rectangle": (100, 100, 1000, 1000)}),
        (GAZEPOINT, {"rectangle": (0, 0, 1, 1)}),
        (GAZEPOINT, {"screen": (800, 600), "rectangle": (0, 0, 800, 600)}),
        (GAZEPOINT.replace(",1,\n", ",1.0,\n"), {"rectangle": (0, 0, 1, 1)}),
        (TOBII.replace("5000000", "5.000E+06"), {}),
        (PUPIL_CORE, {}),
        (PUPIL_CORE_SURFACE, {"onset": 10}),
        (PUPIL_NEON, {"onset": 1768471200000000000}),
        (PUPIL_NEON, {"onset": "first", "time_offset": 0.08}),
        (GENERIC_TABLE, GENERIC_OPTIONS | {"time_unit": "s", "duration_unit": "ms", "y_up": True}),
        (GENERIC_TABLE.replace("at,long", "at (s),long_ms"), UNITS_IN_HEADER_OPTIONS),
        (
            GENERIC_TABLE.replace("at,long", "at (s),long_ms"),
            UNITS_IN_HEADER_OPTIONS | {"time_unit": "s"},
        ),
    ],
)
def test_every_vendor_format_gives_same_fixations(read_fixations, table, format_options):
    fixations = read_fixations(table, **format_options)
    assert fixations.points == pytest.approx(np.array([[0.25, 0.75], [0.5, 0.25]]))
    assert [*fixations.times, *fixations.durations] == pytest.approx([0.08, 0.4, 0.2, 0.12])


@pytest.mark.parametrize(
    ("table", "format_options", "message"),
    [
        (OLD_TOBII, {}, "--time-unit us"),
        (EYELINK, {}, "screen's size; add --screen"),
        (EYELINK.replace("1\t400", "2\t400"), {}, "several trials"),
        (EYELINK.replace("FIX_Y", "FIX_PUPIL"), {}, "no column 'CURRENT_FIX_Y'"),
        (PUPIL_CORE_SURFACE, {}, "is at 10.08; add --onset"),
        (PUPIL_NEON, {}, "is at 1768471200080000000; add --onset"),
        (
            PUPIL_NEON + "".join(f"r,{index},1.76847E+18,99,0.5,0.5\n" for index in range(3, 9)),
            {},
            "rounded",
        ),
        (GENERIC_TABLE, GENERIC_OPTIONS | {"time_unit": "s"}, "160 s each; .* --duration-unit"),
    ],
)
def test_missing_parameter_error_names_its_option(read_fixations, table, format_options, message):
    with pytest.raises(TableError, match=message):
        read_fixations(table, **format_options)


def test_screen_coordinates_assume_stimulus_fitted_to_screen(tmp_path):
    # 200x100 on 1000x1000 leaves 250 pixels above it.
    write_gaze_dataset(tmp_path, "MEDIA_NAME,FPOGX,FPOGY,FPOGS\na.png,0.25,0.625,0\n")
    with pytest.raises(TableError, match="--screen"):
        read_dataset(tmp_path)
    (stimulus,) = read_dataset(tmp_path, table_format=GazeTableFormat(screen=(1000, 1000))).stimuli
    assert stimulus.fixations.points.tolist() == [[0.25, 0.75]]


def test_repeated_presentation_has_separate_onset(read_fixations):
    row = "\tann\t\tclip.mp4\tFixation\t900\t7\t0,5\t0,5\n"
    fixations = read_fixations(
        f"{TOBII}\n9000000\tann\tVideoStimulusStart\tclip.mp4\n9000000{row}9040000{row}"
    )
    # The last fixation started before the clip, so its duration is that of its rows.
    assert (fixations.times[2], fixations.durations[2]) == pytest.approx((0, 0.08))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("table", [TOBII, GAZEPOINT, PUPIL_CORE, PUPIL_NEON], ids=range(4))
def test_corrupt_export_gives_finite_fixations_or_foveate_error(tmp_path, table):
    clip = write_gaze_dataset(tmp_path, with_clip=True) / "stimuli" / "clip.mp4"
    success_count = 0
    table_format = GazeTableFormat(screen=(96, 64), onset="first" if table is PUPIL_NEON else None)
    for data in generate_mutations(table, 100):
        (tmp_path / "fixations.csv").write_bytes(data)
        try:
            (stimulus,) = read_dataset(tmp_path, stimuli=clip, table_format=table_format).stimuli
        except FoveateError:
            continue
        assert np.isfinite(stimulus.fixations.points + stimulus.fixations.times[:, None]).all()
        success_count += 1
    assert success_count > 5


@pytest.mark.parametrize(
    ("name", "format_options"),
    [
        ("tobii-pro-lab.tsv", {}),
        ("eyelink.xls", {"screen": (1920, 1080)}),
        ("gazepoint.csv", {}),
        ("pupil-core.csv", {}),
        ("pupil-neon.csv", {"onset": "first"}),
    ],
)
def test_recorded_trial_scores_equally_in_every_vendor_format(shared_data, name, format_options):
    directory = shared_data / "eye-trackers"
    datasets = (
        read_dataset(directory / name, table_format=GazeTableFormat(**format_options)),
        read_dataset(directory / "plain.csv"),
    )
    actual, expected = (dataset.stimuli[0].fixations for dataset in datasets)
    assert len(actual) == 30
    for field_name in ("points", "times", "durations"):
        np.testing.assert_allclose(
            getattr(actual, field_name), getattr(expected, field_name), atol=1e-3
        )
    scores = [
        evaluate(dataset, {"": Model(Attention())}).mean("", "nss").value for dataset in datasets
    ]
    assert scores[0] == pytest.approx(scores[1], abs=0.05)


def add_columns(table, header, values):
    """Return the tab-separated `table` with the fields `header` and `values` before each line."""
    header_line, *lines = table.splitlines()
    return "\n".join([f"{header}\t{header_line}", *(f"{values}\t{line}" for line in lines)])


TOBII_PIXELS = (
    TOBII.replace("[MCS norm]", "[DACS px]")
    .replace("0,25\t0,75", "240\t480")
    .replace("0,5\t0,25", "480\t160")
)
NORMALIZED_HEADER = "Fixation point X [MCS norm]\tFixation point Y [MCS norm]"
PIXEL_COLUMNS = {"x": "Fixation point X [DACS px]", "y": "Fixation point Y [DACS px]"}
SCREEN = {"screen": (960, 640)}
FULL_SCREEN = {"rectangle": (0, 0, 1, 1)}


@pytest.mark.parametrize(
    ("table", "format_options"),
    [
        pytest.param(
            GAZEPOINT.replace("clip,0.18,0.25,0.75", "clip,0.18,0.1,0.6"),
            FULL_SCREEN,
            id="running estimate",
        ),
        pytest.param(GAZEPOINT.replace("clip", "NewMedia3"), FULL_SCREEN, id="default media name"),
        pytest.param(
            add_columns(TOBII_PIXELS, NORMALIZED_HEADER, "\t"), SCREEN, id="empty coordinates"
        ),
        pytest.param(
            add_columns(TOBII.replace("Media name", "Stimulus name"), "Presented Media name", ""),
            {},
            id="empty media name",
        ),
        pytest.param(
            add_columns(TOBII_PIXELS, NORMALIZED_HEADER, "0,9\t0,9"),
            SCREEN | {"columns": PIXEL_COLUMNS},
            id="user selects vendor's coordinates",
        ),
        pytest.param(
            TOBII_PIXELS.replace("Fixation point", "Mapped"),
            SCREEN | {"columns": {"x": "Mapped X [DACS px]", "y": "Mapped Y [DACS px]"}},
            id="user selects other coordinates",
        ),
        pytest.param(
            GAZEPOINT.replace("FPOGS", "start"),
            FULL_SCREEN | {"columns": {"t_ms": "start"}},
            id="user selects time",
        ),
    ],
)
def test_export_variant_gives_same_fixations(read_fixations, table, format_options):
    test_every_vendor_format_gives_same_fixations(read_fixations, table, format_options)


def test_other_stimulus_name_does_not_match_only_file(read_fixations):
    with pytest.raises(TableError, match=r"Not in .*: advert"):
        read_fixations(GAZEPOINT.replace("clip", "advert"), **FULL_SCREEN)


@pytest.mark.parametrize(
    "table",
    [
        EYELINK.replace("TRIAL_INDEX", "block") + "ann\t1\t7\t150\t10\t10\n",
        GAZEPOINT.replace("MEDIA_NAME", "task") + "clip,0.2,0.5,0.5,0.01,0.2,1,1,\n",
    ],
    ids=["EyeLink", "Gazepoint"],
)
def test_restarting_clock_without_stimulus_column_is_rejected(read_fixations, table):
    with pytest.raises(TableError, match=r"line \d: the time restarts.*several trials"):
        read_fixations(table, **SCREEN)


def test_clock_may_restart_for_next_viewer(read_fixations):
    assert len(read_fixations(EYELINK + "bo\t1\t7\t150\t10\t10\n", screen=(1500, 1000))) == 3


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("** CONVERTED FROM p1.edf\nMSG\t1 TRIALID 1\n", r"EyeLink \.asc.*fixation report"),
        ("## [BeGaze]\nTime\tType\tL POR X [px]\tL POR Y [px]\n1\tSMP\t2\t3\n", "SMI.*export"),
        ("Stimulus,Fixation Position X [px],Fixation Position Y [px]\na,1,2\n", "SMI.*--column"),
        (
            "RecordingTimestamp\tFixationPointX (MCSpx)\tFixationPointY (MCSpx)\n1\t2\t3\n",
            "Tobii Studio.*--column",
        ),
    ],
)
def test_unsupported_format_error_names_format_and_export(read_fixations, table, message):
    with pytest.raises(TableError, match=message):
        read_fixations(table)


def test_repeated_rows_without_times_or_viewers_are_merged(tmp_path):
    write_gaze_dataset(tmp_path, "image,x,y\n" + "a,20,30\n" * 15 + "a,90,60\n" * 12)
    assert read_dataset(tmp_path).fixation_count == 2
