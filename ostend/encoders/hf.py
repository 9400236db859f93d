"""Any image model of transformers, on a GPU where there is one. Needs the extra `hf`."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image

from ostend.encoders.base import Encoder, Vectors
from ostend.encoders.spec import HF_PREFIX, EncoderSpec
from ostend.encoders.squares import squared
from ostend.encoders.weights import checked_folder, first_line, hub_snapshot
from ostend.errors import OstendError, some_of
from ostend.images.picture import Picture

_GPU_BATCH = 16
_USUAL_SIDE = 224


def model_folder(spec: EncoderSpec) -> Path:
    if not (find_spec("torch") and find_spec("transformers")):
        raise OstendError(f"the encoder {spec.name} needs PyTorch and transformers: install ostend[hf]")
    if spec.weights:
        return checked_folder(spec.weights, spec.revision)
    return hub_snapshot(spec.name.removeprefix(HF_PREFIX), spec.revision)


class TransformersEncoder(Encoder):
    def __init__(self, spec: EncoderSpec, threads: int) -> None:
        folder = model_folder(spec)
        import torch

        self.spec = spec
        self._device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
        self.batch_size = 1 if self._device.type == "cpu" else _GPU_BATCH
        torch.set_num_threads(threads)
        try:
            self._load(folder)
            probe = [Image.radial_gradient("L").convert("RGB")]
            first, second = self._vectors(probe), self._vectors(probe)
        except Exception as error:  # Each architecture fails in its own way.
            raise OstendError(
                f"cannot run {spec.name} as an image model with safetensors weights: {first_line(error)}"
            ) from error
        if not np.allclose(first, second, rtol=1e-3, atol=1e-4):
            raise OstendError(
                f"{spec.name} gives one picture a different vector each time: choose another model"
            )
        self.width = first.shape[1]

    def encode(self, pictures: Sequence[Picture]) -> Vectors:
        images, size = [picture.pixels for picture in pictures], self.batch_size
        batches = (self._vectors(images[start : start + size]) for start in range(0, len(images), size))
        return self._stacked(vector for batch in batches for vector in batch)

    def _load(self, folder: Path) -> None:
        import torch
        from transformers import AutoImageProcessor, AutoModel

        # Code that comes with a model is never run, and neither are pickled weights.
        self._processor = AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)
        model, report = AutoModel.from_pretrained(
            folder,
            trust_remote_code=False,
            use_safetensors=True,
            dtype=torch.float32,
            output_loading_info=True,
        )
        self._model = model.to(self._device).eval()
        # What a checkpoint lacks is filled at random, anew in each process. Classifiers lack the pooler.
        missing = sorted(report["missing_keys"])
        self._pools = not any("pooler" in key for key in missing)
        if needed := [key for key in missing if "pooler" not in key and "num_batches_tracked" not in key]:
            raise ValueError(f"its weights lack {some_of(needed)}")

    def _vectors(self, images: list[Image.Image]) -> Vectors:
        import torch

        crops = getattr(self._processor, "do_center_crop", False)
        size = (self._processor.crop_size if crops else getattr(self._processor, "size", None)) or {}
        side = size.get("height") or size.get("shortest_edge") or _USUAL_SIDE
        squares = [
            squared(image, side, self.spec.picture.padding, Image.Resampling.BICUBIC) for image in images
        ]
        # Every batch has one size, since a GPU's choice of kernels, and so its rounding, follows the size.
        squares += squares[:1] * (self.batch_size - len(images))
        # Only a model with an oblong input is left to resize; others would do it in order to crop.
        oblong = (size.get("width") or side) != side and not crops
        inputs = self._processor(squares, do_resize=oblong, do_center_crop=False, return_tensors="pt")
        with torch.inference_mode():
            output = getattr(self._model, "get_image_features", self._model)(**inputs.to(self._device))
        if self._pools and getattr(output, "pooler_output", None) is not None:
            vectors = output.pooler_output.flatten(1)
        else:
            hidden = output.last_hidden_state
            vectors = hidden[:, 0] if hidden.ndim == 3 else hidden.mean(dim=(2, 3))
        return vectors[: len(images)].cpu().numpy()
