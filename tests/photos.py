"""Small, distinct image files to add to collections."""

from io import BytesIO

import numpy as np
from PIL import Image
from PIL.ExifTags import Base

from ostend.encoders import load_encoder, spec_for
from ostend.images.decoding import decode


def photo(seed, kind="JPEG", size=(48, 32), **tags):
    """The same seed gives the same pixels. `tags` are EXIF's, such as Orientation=6."""
    exif = Image.Exif()
    exif.update({Base[name].value: value for name, value in tags.items()})
    blobs = Image.fromarray(np.random.default_rng(seed).integers(0, 256, (4, 6, 3), np.uint8))
    file = BytesIO()
    blobs.resize(size, Image.Resampling.BICUBIC).save(file, kind, **{"exif": exif} if tags else {})
    return file.getvalue()


def put(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def fill(folder, seeds):
    """Writes 000.jpg and so on."""
    for seed in seeds:
        put(folder / f"{seed:03}.jpg", photo(seed))
    return folder


def vector_of(data, **settings):
    """The classic vector of one file, with no collection involved."""
    spec = spec_for("classic", **settings)
    return load_encoder(spec).encode([decode(data, spec.picture)])[0]
