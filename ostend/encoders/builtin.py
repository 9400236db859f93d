"""Runs dinov2 and siglip on ONNX Runtime, one picture a call: quantisation scales by what it is given."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from PIL import Image

from ostend.encoders.base import Encoder, Vectors
from ostend.encoders.prepared import IMAGE_GRAPH, TEXT_GRAPH, prepared_folder
from ostend.encoders.spec import EncoderSpec
from ostend.encoders.squares import patches_of, squared
from ostend.encoders.weights import PUBLISHED, TOKENIZER_FILE
from ostend.errors import OstendError
from ostend.images.picture import Picture

SIDE = 224
# Far more than the 64 tokens that the model reads; the tokenizer is spared the rest.
_MOST_CHARACTERS = 10_000


class BuiltInEncoder(Encoder):
    """Each graph loads on first use, since a search needs only one of them."""

    def __init__(self, spec: EncoderSpec, threads: int) -> None:
        self.spec, self.width = spec, PUBLISHED[spec.name].width
        self._folder, self._threads = prepared_folder(spec), threads

    def encode(self, pictures: Sequence[Picture]) -> Vectors:
        return self._stacked(map(self._vector, pictures))

    def _vector(self, picture: Picture) -> Vectors:
        square = squared(picture.pixels, SIDE, self.spec.picture.padding, Image.Resampling.BICUBIC)
        return run(self._images, patches_of(square, self._images.get_inputs()[0].shape[0]))

    def encode_text(self, texts: Sequence[str]) -> Vectors:
        if not self.spec.reads_text:
            return super().encode_text(texts)
        return self._stacked(run(self._texts, self._token_ids(text)) for text in texts)

    def _token_ids(self, text: str) -> NDArray[np.int64]:
        # The tokenizer refuses the stray surrogates that a terminal in another encoding can produce.
        *words, end = self._tokenizer.encode(text[:_MOST_CHARACTERS].encode(errors="ignore").decode()).ids
        if not words:
            raise OstendError(f"there are no words to search for in {text[:40]!r}")
        # The model was trained on texts padded with the end token, and reads its answer at the last place.
        ids = np.full(self._texts.get_inputs()[0].shape, end, np.int64)
        words = words[: len(ids) - 1]
        ids[: len(words)] = words
        return ids

    @cached_property
    def _images(self) -> onnxruntime.InferenceSession:
        return self._session(IMAGE_GRAPH)

    @cached_property
    def _texts(self) -> onnxruntime.InferenceSession:
        return self._session(TEXT_GRAPH)

    @cached_property
    def _tokenizer(self) -> Any:
        from tokenizers import Tokenizer

        return Tokenizer.from_file(str(self._folder / TOKENIZER_FILE))

    def _session(self, name: str) -> onnxruntime.InferenceSession:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self._threads
        try:
            return onnxruntime.InferenceSession(
                self._folder / name, options, providers=["CPUExecutionProvider"]
            )
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            raise OstendError(
                f"cannot load {name} ({error}): delete {self._folder}, and it is built again"
            ) from error


def run(session: onnxruntime.InferenceSession, values: NDArray[Any]) -> Vectors:
    return session.run(None, {session.get_inputs()[0].name: values})[0][0]
