"""From sources and files to images, their keys, vectors and thumbnails."""
