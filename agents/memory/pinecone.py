"""Vectors in Pinecone, one namespace for each channel. No text goes there."""

import asyncio
import importlib
import re
from array import array
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING
from uuid import uuid4

from agents.memory.index import Hit, Key, Refused, Search, Space, Vector

if TYPE_CHECKING:
    from pinecone import AsyncIndex, AsyncPinecone, IndexModel

TIMEOUT = 10
VALUES = 75_000  # in one request: at 25 bytes of JSON each at most, within Pinecone's 2 MB
# Each index that we create gets its own value, so that one deleted and made again is refilled.
TAG = "taskthread"


class PineconeIndex:
    def __init__(self, api_key: str, controller_host: str | None, index_name: str | None) -> None:
        self.description = f"Pinecone (index {index_name})" if index_name else "Pinecone"
        self._api_key = api_key
        self._controller_host = controller_host
        self._name = index_name
        self._client: AsyncPinecone | None = None
        self._indexes: dict[str, AsyncIndex] = {}

    def name(self, dimension: int) -> str:
        return self._name or f"taskthread-{dimension}"

    async def names(self) -> list[str]:
        """The project's indexes. Unlike `open`, it creates none."""
        self._client = self._client or await asyncio.to_thread(self._connect)
        with _explained():
            return [index.name async for index in self._client.indexes.list()]

    async def open(self, model: str, dimension: int) -> Space:
        self._client = self._client or await asyncio.to_thread(self._connect)
        name = self.name(dimension)
        with _explained():
            index = await _find_or_create(self._client, name, dimension)
            # The SDK raises AttributeError for an index without exactly one dense field.
            shape = getattr(index, "dimension", None), getattr(index, "metric", None)
            if shape != (dimension, "cosine"):
                raise Refused(
                    f"The Pinecone index {name} has dimension {shape[0]} and metric {shape[1]}, "
                    f"but {model} needs {dimension} and cosine. Set TASKTHREAD_PINECONE_INDEX to "
                    "a new name, and that index will be created and filled."
                )
            if not (index.status.ready and index.host):
                raise ConnectionError("the index is not ready")
            store = f"{index.host}/{name}/{(index.tags or {}).get(TAG, '')}"
            if store not in self._indexes:
                self._indexes[store] = await self._client.index(host=index.host)
        return Space(store, model, dimension)

    async def add(self, space: Space, channel: str, vectors: dict[Key, Vector]) -> None:
        records = [
            (
                _name(key),
                array("f", vector).tolist(),
                {"model": space.model, "run": key.run, "kind": key.kind},
            )
            for key, vector in vectors.items()
        ]
        step = VALUES // space.dimension
        with _explained():
            for start in range(0, len(records), step):
                batch = records[start : start + step]
                async with asyncio.timeout(TIMEOUT):  # an index retries whatever it is told
                    await self._indexes[space.store].upsert(vectors=batch, namespace=channel)

    async def remove(self, space: Space, channel: str, keys: Sequence[Key] | None) -> None:
        from pinecone import NotFoundError

        index = self._indexes[space.store]
        with _explained(), suppress(NotFoundError):  # a namespace that is empty does not exist
            async with asyncio.timeout(TIMEOUT):
                if keys is None:
                    await index.delete(delete_all=True, namespace=channel)
                else:
                    await index.delete(ids=list(map(_name, keys)), namespace=channel)

    async def search(
        self, space: Space, channel: str, searches: Sequence[Search]
    ) -> list[list[list[Hit]]]:
        async def nearest(search: Search, query: Vector) -> list[Hit]:
            reply = await self._indexes[space.store].query(
                vector=array("f", query).tolist(),
                namespace=channel,
                filter={
                    "model": {"$eq": space.model},
                    "run": {"$ne": search.exclude_run},
                    "kind": {"$in": list(map(str, search.kinds))},
                },
                top_k=search.limit,
            )
            return [Hit(key, match.score) for match in reply.matches if (key := _key(match.id))]

        each = (asyncio.gather(*(nearest(s, query) for query in s.queries)) for s in searches)
        with _explained():
            return await asyncio.gather(*each)

    async def close(self) -> None:
        for index in self._indexes.values():
            await index.close()
        if self._client:
            await self._client.close()

    def _connect(self) -> "AsyncPinecone":
        """Blocks: the SDK takes a third of a second to import, most of it on first use."""
        from pinecone import AsyncPinecone, RetryConfig

        importlib.import_module("pinecone.async_client.async_index")
        importlib.import_module("pinecone.async_client.indexes")
        with _explained():
            return AsyncPinecone(
                self._api_key,
                host=self._controller_host,
                timeout=TIMEOUT,
                retry_config=RetryConfig(max_retries=0),
            )


async def _find_or_create(client: "AsyncPinecone", name: str, dimension: int) -> "IndexModel":
    from pinecone import ConflictError, NotFoundError

    with suppress(NotFoundError):
        return await client.indexes.describe(name)
    field = {"type": "dense_vector", "dimension": dimension, "metric": "cosine"}
    with suppress(ConflictError):  # another process was quicker
        await client.indexes.create(
            name=name,
            schema={"fields": {"_values": field}},
            # The one region that the free plan has.
            deployment={"deployment_type": "managed", "cloud": "aws", "region": "us-east-1"},
            tags={TAG: uuid4().hex},
            timeout=-1,  # do not wait: `open` is tried again until the index is ready
        )
    return await client.indexes.describe(name)


def _name(key: Key) -> str:
    return f"{key.id}:{key.run}:{key.created_at!r}:{key.kind}"


def _key(name: str) -> Key | None:
    with suppress(ValueError):
        row, run, created_at, kind = name.split(":")
        return Key(int(row), int(run), float(created_at), kind)
    return None


@contextmanager
def _explained() -> Iterator[None]:
    """Turn the errors that will not pass into `Refused`."""
    from pinecone import ApiError, PineconeValueError

    try:
        yield
    except PineconeValueError:
        raise Refused(
            "Pinecone's settings are malformed. Check PINECONE_API_KEY, PINECONE_CONTROLLER_HOST "
            "and TASKTHREAD_PINECONE_INDEX (lower-case letters, digits and hyphens)."
        ) from None
    except ApiError as error:
        status, words = error.status_code, error.message.lower()
        fix = "or unset PINECONE_API_KEY to use the embedded store"
        if status < 500 and re.search(
            r"(max|limit|quota).*namespaces|namespace (limit|quota)", words
        ):
            raise Refused(
                "Pinecone's plan allows no more namespaces, so further channels have no memory. "
                f"Upgrade the plan, {fix}."
            ) from None
        if status == 401 or (status == 403 and "key" in words):
            raise Refused("Pinecone rejected the API key. Check PINECONE_API_KEY.") from None
        if status in (400, 402, 403, 412, 422) or (status == 429 and "month" in words):
            raise Refused(
                f"Pinecone refused a request ({status}). Check the plan's limits and the index in "
                f"Pinecone's console, {fix}."
            ) from None
        raise
