"""An MCP server on stdio, of the handshake era, that notes each call in the file `calls`."""

import json
import os
import signal
import sys
import time
from pathlib import Path

TOOLS = ("send", "environment", "pid", "crash", "refuse", "stubborn")


def answer(method, params):
    if method == "initialize":
        info = {"name": "test", "version": "1"}
        return {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}
    if method == "tools/list":
        at = int(params.get("cursor", 0))
        claim = {"inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}}
        more = {} if at else {"nextCursor": "4"}
        return {"tools": [{"name": name, **claim} for name in TOOLS[at : at + 4]], **more}
    if method != "tools/call":
        return None
    name = params["name"]
    with Path("calls").open("a") as calls:
        print(name, file=calls)
    if name == "crash":
        sys.exit(1)
    if name == "stubborn":
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        time.sleep(60)
    value = {"environment": dict(os.environ), "pid": os.getpid()}.get(name, params["arguments"])
    return None if name == "refuse" else {"content": [{"type": "text", "text": json.dumps(value)}]}


if __name__ == "__main__":
    print("\x1b[2Jstarting with", os.environ.get("TOKEN"), file=sys.stderr, flush=True)
    if Path("broken").exists():
        sys.exit(1)
    for line in sys.stdin:
        request = json.loads(line)
        if "id" in request:
            result = answer(request["method"], request.get("params", {}))
            body = {"result": result} if result else {"error": {"code": -32601, "message": "no"}}
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **body}), flush=True)
