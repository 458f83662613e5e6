"""A Pinecone project on loopback, with its size limits and its delay before a write is readable."""

import asyncio
import json
import time
from collections import defaultdict
from typing import Any

from aiohttp import web

from tests.standins.server import Server

Json = dict[str, Any]
FRESHNESS_SECONDS = 0.5
OPERATORS = {
    "$eq": lambda value, wanted: value == wanted,
    "$ne": lambda value, wanted: value != wanted,
    "$in": lambda value, wanted: value in wanted,
    "$nin": lambda value, wanted: value not in wanted,
    "$gt": lambda value, wanted: value is not None and value > wanted,
    "$gte": lambda value, wanted: value is not None and value >= wanted,
    "$lt": lambda value, wanted: value is not None and value < wanted,
    "$lte": lambda value, wanted: value is not None and value <= wanted,
}


def matches(metadata: Json, conditions: Json) -> bool:
    def holds(key: str, condition: Any) -> bool:
        if key in ("$and", "$or"):
            return (all if key == "$and" else any)(matches(metadata, c) for c in condition)
        tests = condition if isinstance(condition, dict) else {"$eq": condition}
        return all(OPERATORS[name](metadata.get(key), wanted) for name, wanted in tests.items())

    return all(holds(key, condition) for key, condition in conditions.items())


class Pinecone(Server):
    def __init__(self) -> None:
        self.indexes: dict[str, Json] = {}
        self.namespaces: dict[str, dict[str, Json]] = defaultdict(dict)
        self.queries: list[str] = []
        self.refusals: list[str] = []
        self.seconds = 0.0
        self.down = False
        self.key: str | None = None  # if set, the only key that is accepted
        self.max_namespaces: int | None = None
        self.freshness = FRESHNESS_SECONDS

    def routes(self, router: web.UrlDispatcher) -> None:
        router.add_route("*", "/{path:.*}", self._handle)

    async def _handle(self, request: web.Request) -> web.Response:
        raw = await request.read()
        await asyncio.sleep(self.seconds)
        if self.down:
            return web.json_response({"code": 14, "message": "Unavailable"}, status=503)
        if self.key and request.headers.get("Api-Key") != self.key:
            return web.Response(text="Invalid API Key", status=401)
        try:
            if len(raw) > 2 * 2**20:
                raise ValueError("request larger than 2 MB")
            path = request.path.strip("/").split("/")
            return web.json_response(self._answer(request.method, path, json.loads(raw or "{}")))
        except LookupError:
            return web.json_response({"code": 5, "message": "Not found"}, status=404)
        except ValueError as error:
            self.refusals.append(str(error))
            return web.json_response({"code": 3, "message": str(error)}, status=400)

    def _answer(self, method: str, path: list[str], body: Json) -> Json:
        namespace = body.get("namespace", "")
        match method, path:
            case "GET", ["indexes"]:
                return {"indexes": list(self.indexes.values())}
            case "GET", ["indexes", name]:
                return self.indexes[name]
            case "POST", ["indexes"]:
                status = {"ready": True, "state": "Ready"}
                index = {
                    **body,
                    "host": self.url,
                    "status": status,
                    "deletion_protection": "disabled",
                }
                return self.indexes.setdefault(body["name"], index)
            case "POST", ["vectors", "upsert"]:
                if namespace not in self.namespaces and len(self.namespaces) == self.max_namespaces:
                    raise ValueError("You've reached the max namespaces allowed in this index")
                for vector in body["vectors"]:
                    self._check(vector)
                for vector in body["vectors"]:
                    self.namespaces[namespace][vector["id"]] = {**vector, "at": time.monotonic()}
                return {"upsertedCount": len(body["vectors"])}
            case "POST", ["query"]:
                self.queries.append(namespace)
                return {
                    "matches": self._nearest(body),
                    "namespace": namespace,
                    "usage": {"readUnits": 1},
                }
            case "POST", ["vectors", "delete"] if self.namespaces.get(namespace):
                vectors = self.namespaces[namespace]
                found = [
                    k
                    for k, v in vectors.items()
                    if matches(v.get("metadata") or {}, body.get("filter") or {})
                ]
                for key in (
                    found if body.get("deleteAll") or body.get("filter") else body.get("ids", [])
                ):
                    vectors.pop(key, None)
                return {}
            case "DELETE", ["namespaces", name]:
                del self.namespaces[name]
                return {}
            case _, ["describe_index_stats"]:
                counts = {name: {"vectorCount": len(v)} for name, v in self.namespaces.items()}
                total = sum(map(len, self.namespaces.values()))
                return {"namespaces": counts, "totalVectorCount": total, "indexFullness": 0}
        raise LookupError

    def _check(self, vector: Json) -> None:
        metadata = vector.get("metadata") or {}
        sizes = [
            f["dimension"] for i in self.indexes.values() for f in i["schema"]["fields"].values()
        ]
        if len(vector["values"]) not in sizes:
            raise ValueError("vector dimension does not match the index")
        if len(json.dumps(metadata, ensure_ascii=False).encode()) > 40_960:
            raise ValueError("metadata larger than 40 KB")
        if not vector["id"].isascii() or len(vector["id"]) > 512 or None in metadata.values():
            raise ValueError("bad id or null metadata")

    def _nearest(self, body: Json) -> list[Json]:
        query = [(i, value) for i, value in enumerate(body["vector"]) if value]
        found = [
            {
                "id": v["id"],
                "score": sum(value * v["values"][i] for i, value in query),
                **({"metadata": v.get("metadata", {})} if body.get("includeMetadata") else {}),
            }
            for v in self.namespaces.get(body.get("namespace", ""), {}).values()
            if time.monotonic() - v["at"] > self.freshness
            and matches(v.get("metadata") or {}, body.get("filter") or {})
        ]
        return sorted(found, key=lambda match: -match["score"])[: body["topK"]]
