"""The child process that holds the model: JSON lines in, JSON lines out.

mistralrs keeps the GIL while it loads, cannot be interrupted then, and logs from Rust.
"""

import ctypes
import json
import os
import signal
import sys
import threading
from collections.abc import Iterator
from queue import SimpleQueue
from typing import Any, TextIO

from agents.model.calls import Json
from agents.model.local.prompt import LocalModelError, Prompt, Turn

PR_SET_PDEATHSIG = 1
TEMPLATE_TOKENS = 12  # what a chat template may add to each turn
SHORTEST_REPLY = 256
SLICE = 2400  # characters of a prompt that are read between two chances to cancel


class Worker:
    def __init__(self, replies: TextIO) -> None:
        self.wanted: set[int] = set()
        self._replies = replies
        self._writing = threading.Lock()
        self._calling = threading.Lock()  # a Runner is not re-entrant, though its streams are
        self._runner: Any = None

    def send(self, **event: object) -> None:
        with self._writing:
            print(json.dumps(event), file=self._replies, flush=True)

    def load(self, model_id: str, terminal: TextIO) -> None:
        from mistralrs import Runner, Which

        from agents.model.local.download import locate

        folder = locate(model_id, terminal)
        if not (folder / "config.json").exists() or not any(folder.glob("*.safetensors")):
            raise LocalModelError(
                f"{model_id} has no config.json with safetensors weights. "
                "Name a chat model in that format."
            )
        self._runner = Runner(
            which=Which.Plain(model_id=str(folder)),  # type: ignore[arg-type]
            in_situ_quant="Q8_0",  # at Q4 the default model writes wrong code
            prefix_cache_n=6,  # each takes 200 MB for a thousand tokens
            token_source="none",
        )

    def answer(self, job: int, prompt: Prompt) -> None:
        try:
            self.send(job=job, **self._generate(job, prompt))
        except BaseException as error:  # a Rust panic is no Exception
            self.send(job=job, end="error", cause=type(error).__name__)
        self.wanted.discard(job)

    def _generate(self, job: int, prompt: Prompt) -> Json:
        whole = "\n".join(text for _, text in prompt.turns)
        with self._calling:
            size = len(self._runner.tokenize_text(whole, False, None))
            window = self._runner.max_sequence_length()
        room = window - size - TEMPLATE_TOKENS * (len(prompt.turns) + 2)
        if room < min(prompt.limit, SHORTEST_REPLY):
            return {"end": "overflow", "size": size, "window": window}
        self.send(job=job, tokens_in=size)
        # Reading a prompt cannot be interrupted, so a long one enters the prefix cache in slices.
        for length in range(SLICE, len(whole) - SLICE // 2, SLICE):
            if job not in self.wanted:
                return {"end": "cancelled"}
            list(self._stream(Prompt(opening(prompt.turns, length)), 1))
        for chunk in self._stream(prompt, min(prompt.limit, room)):
            if job not in self.wanted:
                return {"end": "cancelled"}  # dropping the stream ends the generation
            choice = chunk.choices[0]
            self.send(job=job, text=choice.delta.content or "")
            if choice.finish_reason:
                return {"end": choice.finish_reason}
        return {"end": "error", "cause": "its reply broke off"}

    def _stream(self, prompt: Prompt, limit: int) -> Iterator[Any]:
        from mistralrs import ChatCompletionRequest

        request = ChatCompletionRequest(
            model="default",
            messages=[{"role": role, "content": text} for role, text in prompt.turns],
            stream=True,
            max_tokens=limit,
            temperature=prompt.temperature,
            min_p=0.1,
            repetition_penalty=prompt.penalty,
            grammar=prompt.regex or prompt.schema,
            grammar_type="regex" if prompt.regex else "json_schema" if prompt.schema else None,
            enable_thinking=False,
        )
        with self._calling:
            chunks: Iterator[Any] = self._runner.send_chat_completion_request(request)
        return chunks


def opening(turns: tuple[Turn, ...], length: int) -> tuple[Turn, ...]:
    """The conversation up to about its first `length` characters, ending on a user's turn."""
    kept: list[Turn] = []
    for role, text in turns:
        kept.append((role, text[: max(length, 1)] if role == "user" else text))
        length -= len(text)
        if length <= 0 and role == "user":
            break
    return tuple(kept)


def listen(worker: Worker, jobs: SimpleQueue[tuple[int, Prompt]]) -> None:
    for line in sys.stdin:
        order = json.loads(line)
        if "prompt" in order:
            worker.wanted.add(order["job"])
            jobs.put((order["job"], Prompt(**order["prompt"])))
        else:
            worker.wanted.discard(order["job"])
    os._exit(0)  # the parent has gone


def main(model_id: str) -> None:
    if sys.platform == "linux":  # `listen` cannot notice while the load keeps the GIL
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    worker = Worker(os.fdopen(os.dup(1), "w"))
    terminal = os.fdopen(os.dup(2), "w")
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 1)
    os.dup2(nowhere, 2)
    jobs: SimpleQueue[tuple[int, Prompt]] = SimpleQueue()
    threading.Thread(target=listen, args=(worker, jobs), daemon=True).start()
    try:
        worker.load(model_id, terminal)
    except LocalModelError as error:
        return worker.send(error=str(error))
    except BaseException as error:
        cause = " ".join(str(error).split())[:200].rstrip(".")
        return worker.send(error=f"Could not load {model_id}: {cause}. Name another chat model.")
    terminal.close()
    worker.send(ready=True)
    while True:
        threading.Thread(target=worker.answer, args=jobs.get(), daemon=True).start()


if __name__ == "__main__":
    main(sys.argv[1])
