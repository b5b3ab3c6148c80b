"""Starts llama-server, and replays chains of calls against it, all at once: llama_server.py JOB

A chain keeps one slot, so that the prompt cache has its image.
"""

import base64
import http.client
import io
import json
import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path

from PIL import Image

job = json.loads(Path(sys.argv[1]).read_text())
slots = min(len(job["chains"]), job.get("slots", 64))
with socket.create_server(("127.0.0.1", 0)) as free:
    port = free.getsockname()[1]


def ask(method: str, path: str, body: dict | None = None) -> dict:
    connection = http.client.HTTPConnection("127.0.0.1", port)
    connection.request(method, path, body and json.dumps(body))
    return json.load(connection.getresponse())


@cache
def encoded(path: str) -> str:
    image = Image.open(path).convert("RGB")
    image.thumbnail((job["longest_side"], job["longest_side"]))
    image.save(buffer := io.BytesIO(), "BMP")
    return base64.b64encode(buffer.getvalue()).decode()


def body(call: dict, slot: int) -> dict:
    if "ids" in call:
        return {"prompt": call["ids"], "n_predict": job["max_new_tokens"], "temperature": 0, "top_k": 1}
    text = f"<|im_start|>User:<image>{call['prompt']}<end_of_utterance>\nAssistant: {call['start']}"
    return {
        "prompt": {"prompt_string": text, "multimodal_data": [encoded(call["image"])]},
        "id_slot": slot % slots,
        "n_predict": call["tokens"],
        "ignore_eos": True,
        "temperature": 0.5 * call["sampled"],
        "top_p": 0.92,
    }


def replay(slot: int, chain: list[dict]) -> int:
    tokens = 0
    for call in chain:
        reply = ask("POST", "/completion", body(call, slot) | {"cache_prompt": True})
        # Its image prefix has one more line break than transformers'.
        assert abs(reply["tokens_evaluated"] - (call.get("prompt_tokens") or len(call["ids"]))) <= 2, reply
        tokens += reply["tokens_predicted"]
    return tokens


threads = str(len(os.sched_getaffinity(0)))
options = ["--host", "127.0.0.1", "--port", str(port), "--offline", "--threads", threads, "--parallel", str(slots)]
options += ["--ctx-size", str(1024 * slots), *os.environ.get("LLAMA_OPTIONS", "").split()]
environment = os.environ | {"LLAMA_MEDIA_MARKER": "<image>"}
with subprocess.Popen([*job["server"], *options], env=environment, stderr=subprocess.DEVNULL) as server:
    try:
        ready = False
        while not ready and server.poll() is None:
            time.sleep(0.02)
            with suppress(ConnectionError):
                ready = ask("GET", "/health").get("status") == "ok"
        with ThreadPoolExecutor(slots) as pool:
            print(sum(pool.map(replay, range(len(job["chains"])), job["chains"])), "tokens")
    finally:
        server.kill()
