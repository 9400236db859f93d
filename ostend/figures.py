"""Pages of results as pictures, and where a figure may be saved."""

from collections.abc import Sequence
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING

from ostend.errors import OstendError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMATS = (".png", ".jpg", ".jpeg", ".svg", ".pdf")
COLUMNS = 7
MOST_TILES = 500
QUERY, RIGHT, WRONG = "#2563eb", "#16a34a", "#dc2626"


@dataclass(frozen=True)
class Tile:
    thumbnail: bytes | None
    caption: str
    frame: str | None = None  # a colour


def check_picture_path(path: Path) -> None:
    """Before the work that it is to show."""
    if path.suffix.lower() not in FORMATS:
        raise OstendError(f"{path} must end in one of {', '.join(FORMATS)}.")
    if not path.parent.is_dir():
        raise OstendError(f"{path} cannot be written, as there is no folder {path.parent}.")


def sheet(pages: Sequence[tuple[str, Sequence[Tile]]]) -> "Figure":
    """Pages side by side, each under its title."""
    from matplotlib.figure import Figure
    from PIL import Image

    rows = -(-max(len(tiles) for _, tiles in pages) // COLUMNS)
    figure = Figure(figsize=(1.35 * COLUMNS * len(pages), 0.5 + 1.55 * rows), dpi=110)
    for panel, (title, tiles) in zip(figure.subfigures(1, len(pages), squeeze=False)[0], pages, strict=True):
        top = 1 - 0.5 / figure.get_figheight()
        panel.suptitle(title, y=(1 + top) / 2, va="center", parse_math=False)
        grid = panel.add_gridspec(
            rows, COLUMNS, left=0.03, right=0.97, top=top, bottom=0.25 / rows, hspace=0.35, wspace=0.1
        )
        for place, tile in enumerate(tiles):
            axes = panel.add_subplot(grid[divmod(place, COLUMNS)], xticks=[], yticks=[])
            axes.set_xlabel(tile.caption, fontsize=7, labelpad=3, parse_math=False)
            if tile.thumbnail:
                axes.imshow(Image.open(BytesIO(tile.thumbnail)).convert("RGB"))
            else:
                axes.text(0.5, 0.5, "no picture", ha="center", color="grey", fontsize=8)
            axes.spines[:].set(color=tile.frame or "#d4d4d8", linewidth=3 if tile.frame else 0.8)
    return figure
