"""Scripts that regenerate the files of the `foveate_assets` package."""
