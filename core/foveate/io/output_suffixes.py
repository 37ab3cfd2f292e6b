"""The file name suffixes that outputs may have. The first of each list is the default."""

TABLE_SUFFIXES = (".csv", ".jsonl")
OUTPUT_IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp")
OUTPUT_VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv")
