from importlib.metadata import distribution
from pathlib import Path

import pytest

from foveate.io.assets import get_asset_path


@pytest.mark.skipif(
    "archive_info" in (distribution("foveate").read_text("direct_url.json") or ""),
    reason="foveate is installed from a wheel",
)
def test_editable_install_reads_assets_from_the_checkout():
    assert get_asset_path("objects.safetensors").is_relative_to(
        Path(__file__).parents[2] / "assets"
    )
