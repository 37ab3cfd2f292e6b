"""Benchmark `evaluate` against decoding its stimuli, and the window's display of viewers."""

from foveate import Attention
from foveate.evaluation import Centre, Model, Predictor, evaluate
from scripts.benchmarks import viewers
from scripts.benchmarks.clips import decode_with_foveate
from scripts.benchmarks.timing import Job, print_table, time_interleaved
from scripts.support.datasets import DATA_DIRECTORY, load_gaze_dataset


def time_evaluation(dataset_name: str, profile: str) -> tuple[float, float]:
    """Return the seconds to evaluate `profile` on `dataset_name`, and to decode that alone."""
    dataset = load_gaze_dataset(dataset_name)
    predictors: dict[str, Predictor] = {profile: Model(Attention(profile)), "centre": Centre()}

    def decode_stimuli(_: int) -> None:
        for stimulus in dataset.stimuli:
            decode_with_foveate(stimulus.path)

    jobs: dict[str, Job] = {
        "evaluate": lambda _: evaluate(dataset, predictors),
        "decode": decode_stimuli,
    }
    seconds = time_interleaved(jobs, run_count=1)
    return seconds["evaluate"], seconds["decode"]


def main() -> None:
    """Print every table, if the public data is present."""
    if not DATA_DIRECTORY.is_dir():
        print(f"Skipped the timing of evaluate: {DATA_DIRECTORY} is absent (see docs/data.md)")
        return
    rows = []
    for dataset_name in ("osie-test", "hevc-test"):
        for profile in ("classic", "gaze"):
            seconds, decode_seconds = time_evaluation(dataset_name, profile)
            rows.append((dataset_name, profile, seconds, decode_seconds, seconds / decode_seconds))
    header = ("data set", "profile", "seconds", "decoding, one file at a time", "ratio")
    print_table("evaluate, on all cores", header, rows)
    viewers.main()
