"""Text to vectors: on the model's server, or on this machine."""

import asyncio
import base64
import math
import struct
from array import array
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations
from statistics import fmean
from typing import TYPE_CHECKING, Any, Protocol, Self

from agents.memory.index import FLOAT_BYTES, Refused, Vector
from agents.model.errors import Declined, NeedsOperator, Overflow

if TYPE_CHECKING:
    from fastembed import TextEmbedding
    from openai import AsyncOpenAI

# No script has more tokens than UTF-8 bytes, so these fit OpenAI's 8,192 and 300,000 tokens.
TEXT_BYTES = 8000
REQUEST_BYTES = 250_000
LEAST_TEXT_BYTES = 125

# Unrelated texts score near 0 with one model and 0.75 with another. Related ones are at least
# this share of the way from there to 1.
MARGIN = 0.33
UNRELATED = (
    "Compare three databases for storing an event log",
    "Knead the dough, then let it rise overnight",
    "Quarterly revenue grew faster than forecast",
    "Which birds migrate across Africa in autumn?",
    "Draft a polite reminder about parking permits",
)


class Embedder(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def threshold(self) -> float:
        """The similarity above which two texts are related. Valid after `probe`."""

    async def probe(self) -> int:
        """Check that it works, and give the dimension of its vectors."""

    async def embed(self, texts: Sequence[str]) -> list[Vector]: ...


class ServerEmbedder:
    def __init__(self, client: "AsyncOpenAI", model: str) -> None:
        self.name = model
        self.threshold = MARGIN
        self._client = client
        self._text_bytes = TEXT_BYTES

    async def probe(self) -> int:
        vectors = await self.embed(UNRELATED)
        floor = fmean(_cosine(*pair) for pair in combinations(vectors, 2))
        self.threshold = floor + MARGIN * (1 - floor)
        return len(vectors[0]) // FLOAT_BYTES

    async def embed(self, texts: Sequence[str]) -> list[Vector]:
        size = self._text_bytes
        while True:
            try:
                batches = _batches([_clip(text, size) for text in texts])
                vectors = [vector for batch in batches for vector in await self._post(batch)]
            except Overflow:  # a model with a smaller window, which no API announces
                if (size := size // 2) < LEAST_TEXT_BYTES:
                    raise
            else:
                self._text_bytes = min(size, self._text_bytes)
                return vectors

    async def _post(self, texts: list[str]) -> list[Vector]:
        from agents.model.failures import WIRE_ERRORS  # loads the SDK, which a local model skips

        body: dict[str, Any] = {"model": self.name, "input": texts, "encoding_format": "base64"}
        if "text-embedding-3" in self.name:
            body["dimensions"] = 512  # trained to be cut short: a third of the memory and the time
        try:
            reply: Any = await self._client.post("/embeddings", body=body, cast_to=object)
            items = sorted(reply["data"], key=lambda item: item.get("index", 0))
            return [_vector(item["embedding"]) for item, _ in zip(items, texts, strict=True)]
        except WIRE_ERRORS as error:
            raise self._explain(error) from None

    def _explain(self, error: Exception) -> Exception:
        from agents.model.failures import classify

        failure = classify(error)
        if isinstance(failure, NeedsOperator) and "TASKTHREAD_MODEL" not in str(failure):
            return Refused(str(failure))
        lacking = getattr(error, "status_code", 0) == 501 or "not support" in str(error)
        if lacking or isinstance(failure, NeedsOperator | Declined):
            return Refused(
                f"The model server gives no embeddings with {self.name}, so nothing is recalled. "
                "Set TASKTHREAD_EMBEDDING_MODEL=local, or to an embedding model of that server."
            )
        return failure


class LocalEmbedder:
    name = "Xenova/all-MiniLM-L6-v2"
    threshold = 0.3  # related queries and results score from 0.25, unrelated ones seldom over 0.22
    dimension = 384

    def __init__(self, model: "TextEmbedding") -> None:
        self._model = model
        self._threads = ThreadPoolExecutor(4)  # or a crowd of recalls would fill the shared pool

    @classmethod
    async def load(cls) -> Self:
        """Downloads the model (23 MB) the first time. Raises `Refused` if it cannot be had."""
        try:
            return cls(await asyncio.to_thread(cls._load))
        except ImportError:
            raise Refused(
                "The local embedder is not installed. Run: pip install 'taskthread-slack[local]'"
            ) from None
        except (OSError, ValueError) as error:
            raise Refused(
                f"Cannot download {cls.name} from Hugging Face. Check the network and free disk "
                "space, or set TASKTHREAD_EMBEDDING_MODEL to an embedding model of your server."
            ) from error

    @classmethod
    def _load(cls) -> "TextEmbedding":
        from fastembed import TextEmbedding
        from fastembed.common.model_description import ModelSource, PoolingType
        from huggingface_hub.constants import HF_HUB_CACHE

        if all(known["model"] != cls.name for known in TextEmbedding.list_supported_models()):
            TextEmbedding.add_custom_model(
                cls.name,
                PoolingType.MEAN,
                normalization=True,
                sources=ModelSource(hf=cls.name),
                dim=cls.dimension,
                model_file="onnx/model_quantized.onnx",
            )
        # Its own cache is in the temporary folder, which a restart empties.
        return TextEmbedding(cls.name, cache_dir=HF_HUB_CACHE, threads=1)

    async def probe(self) -> int:
        return self.dimension

    async def embed(self, texts: Sequence[str]) -> list[Vector]:
        # One at a time: a batch is padded to its longest text, and quantized as a whole.
        vectors = self._model.embed([_clip(text, TEXT_BYTES) for text in texts], batch_size=1)
        return await asyncio.get_running_loop().run_in_executor(
            self._threads, lambda: [v.astype("<f4").tobytes() for v in vectors]
        )


def _clip(text: str, size: int) -> str:
    """Never empty, which servers reject."""
    return text[:size].encode(errors="ignore")[:size].decode(errors="ignore").strip() or "."


def _batches(texts: list[str]) -> Iterator[list[str]]:
    start = size = 0
    for end, text in enumerate(texts):
        if (size := size + len(text.encode())) > REQUEST_BYTES:
            yield texts[start:end]
            start, size = end, len(text.encode())
    yield texts[start:]


def _vector(embedding: str | list[float]) -> Vector:
    if isinstance(embedding, str):
        return base64.b64decode(embedding)
    return struct.pack(f"<{len(embedding)}f", *embedding)  # some servers ignore encoding_format


def _cosine(first: Vector, second: Vector) -> float:
    a, b = array("f", first), array("f", second)
    return sum(x * y for x, y in zip(a, b, strict=True)) / (math.hypot(*a) * math.hypot(*b))
