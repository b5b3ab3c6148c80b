"""A chat-completions server on loopback, which misbehaves as a test tells it to."""

import contextlib
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def reply(content, finish="stop", top=None, usage=(100, 10)):
    """`top` gives the log-probabilities in the place of the reply's one token."""
    choice = {"index": 0, "message": {"role": "assistant", "content": content}, "finish_reason": finish}
    if top:
        likeliest = [{"token": token, "logprob": logprob} for token, logprob in top.items()]
        choice["logprobs"] = {"content": [{"token": content, "logprob": top[content], "top_logprobs": likeliest}]}
    counts = usage and {"prompt_tokens": usage[0], "completion_tokens": usage[1], "total_tokens": sum(usage)}
    return 200, {"choices": [choice], "usage": counts}, {}


def refusal(status, message, **headers):
    return status, {"error": {"message": message}}, headers


class ChatServer(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.answer = lambda body: reply("1. Go.")
        self.bodies, self.headers, self.times = [], [], []
        self.active = self.most_active = 0
        self.lock = threading.Lock()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.lock:
            server.bodies.append(body)
            server.headers.append(str(self.headers))
            server.times.append(time.monotonic())
            server.active += 1
            server.most_active = max(server.most_active, server.active)
        status, answer, headers = server.answer(body)
        with server.lock:
            server.active -= 1
        content = (answer if isinstance(answer, str) else json.dumps(answer)).encode()
        kind = "text/html" if isinstance(answer, str) else "application/json"
        with contextlib.suppress(ConnectionError):  # the client has timed out
            self.send_response(status)
            for name, value in (headers | {"Content-Length": len(content), "Content-Type": kind}).items():
                self.send_header(name.replace("_", "-"), str(value))
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *_):
        pass
