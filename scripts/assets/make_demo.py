"""Make demo.mp4 from vtest.avi, which is in Debian's opencv-doc package. Needs ffmpeg."""

import subprocess

import click

from foveate.io.assets import get_asset_path

DEFAULT_INPUT_PATH = "/usr/share/doc/opencv-doc/examples/data/vtest.avi"
OUTPUT_PATH = get_asset_path("demo.mp4")
# From this time a person in red is in view, so each of the three cues leads at some spot.
START_SECONDS = 44
DURATION_SECONDS = 30


@click.command(help=__doc__)
@click.argument(
    "input_path", type=click.Path(exists=True, dir_okay=False), default=DEFAULT_INPUT_PATH
)
def main(input_path: str) -> None:
    """Trim the video at `input_path`, and encode it to `OUTPUT_PATH`."""
    command = ["ffmpeg", "-v", "error", "-y", "-i", input_path]
    command += ["-ss", str(START_SECONDS), "-t", str(DURATION_SECONDS)]
    command += ["-c:v", "libx264", "-preset", "slow", "-crf", "26", "-g", "50"]
    command += ["-pix_fmt", "yuv420p", "-map_metadata", "-1", "-movflags", "+faststart"]
    subprocess.run([*command, str(OUTPUT_PATH)], check=True)
    print(f"{OUTPUT_PATH}: {OUTPUT_PATH.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
