"""Sources, decoding and thumbnails."""
