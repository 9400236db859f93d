"""The script that a lab would write with OpenCV: the classic features and thumbnails, one process a core.

    python -m benchmarks.opencv_ingest FOLDER OUTPUT [filter2D | dft]

Its Gabor responses come from `cv2.filter2D`, or from one `cv2.dft` and 16 inverse ones.
"""

import multiprocessing
import os
import sys
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np

SIDE = 128
THUMBNAIL_SIDE = 256
FILTERS = [(frequency, angle) for frequency in (0.04, 0.08, 0.16, 0.32) for angle in np.arange(4) * np.pi / 4]
ENVELOPE = 3 * np.sqrt(np.log(2) / 2) / np.pi  # in wavelengths, for one octave


@cache
def kernels() -> list[list[np.ndarray]]:
    """The even and the odd half of each filter, out to three deviations."""
    pairs = []
    for frequency, angle in FILTERS:
        sigma = ENVELOPE / frequency
        side = 2 * int(np.ceil(3 * sigma)) + 1
        gabor = partial(cv2.getGaborKernel, (side, side), sigma, angle, 1 / frequency, 1, ktype=cv2.CV_32F)
        pairs.append([gabor(psi=phase) / np.float32(2 * np.pi * sigma**2) for phase in (0, np.pi / 2)])
    return pairs


@cache
def gains() -> list[np.ndarray]:
    """Each filter's spectrum, twice over for the real and the imaginary channel."""
    bins = np.fft.fftfreq(SIDE)
    spectra = []
    for frequency, angle in FILTERS:
        offsets = ((bins - frequency * wave(angle) + 0.5) % 1 - 0.5 for wave in (np.sin, np.cos))
        rows, columns = (np.exp(-2 * (np.pi * ENVELOPE / frequency * offset) ** 2) for offset in offsets)
        spectra.append(np.dstack([np.outer(rows, columns) / SIDE**2] * 2).astype(np.float32))
    return spectra


def texture(grey: np.ndarray, method: str) -> list[float]:
    grey -= cv2.mean(grey)[0]
    if method == "dft":
        spectrum = cv2.dft(grey, flags=cv2.DFT_COMPLEX_OUTPUT)
        responses = (cv2.split(cv2.idft(spectrum * gain)) for gain in gains())
    else:
        responses = ([cv2.filter2D(grey, -1, half) for half in pair] for pair in kernels())
    return [cv2.mean(cv2.magnitude(*response))[0] for response in responses]


def describe(file: str, method: str) -> tuple[np.ndarray, bytes]:
    image = cv2.imread(file)
    square = cv2.resize(image, (SIDE, SIDE), interpolation=cv2.INTER_AREA).astype(np.float32) / 255
    means, deviations = cv2.meanStdDev(cv2.cvtColor(square, cv2.COLOR_BGR2HSV))
    colour = np.concatenate([means, deviations]).ravel() / [360, 1, 1, 360, 1, 1]
    features = np.concatenate([texture(cv2.cvtColor(square, cv2.COLOR_BGR2GRAY), method), colour])
    if (scale := THUMBNAIL_SIDE / max(image.shape)) < 1:
        image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return features.astype(np.float32), cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 80])[
        1
    ].tobytes()


def main(folder: str, output: str, method: str = "filter2D") -> None:
    files = sorted(str(file) for file in Path(folder).rglob("*") if file.suffix.lower() in (".jpg", ".jpeg"))
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with multiprocessing.Pool(cores, cv2.setNumThreads, (1,)) as pool:
        features, thumbnails = zip(
            *pool.map(partial(describe, method=method), files, chunksize=32), strict=True
        )
    np.save(Path(output, "features.npy"), np.stack(features))
    Path(output, "thumbnails").write_bytes(b"".join(thumbnails))


if __name__ == "__main__":
    main(*sys.argv[1:])
