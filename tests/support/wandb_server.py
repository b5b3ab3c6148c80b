"""A stand-in for the W&B service on loopback, and a reader of the client's offline files."""

import gzip
import json
import re
import struct
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from wandb.proto.wandb_internal_pb2 import Record

BLOCK, HEADER = 32768, 7


def read_records(path):
    """After a 7-byte header, a .wandb file is a LevelDB log of protobuf records."""
    content, at, pieces = path.read_bytes(), HEADER, b""
    while at + HEADER <= len(content):
        if (room := BLOCK - at % BLOCK) < HEADER:
            at += room
            continue
        _, length, kind = struct.unpack_from("<IHB", content, at)
        pieces += content[at + HEADER : at + HEADER + length]
        at += HEADER + length
        if kind in (1, 4):  # whole, or the last piece
            yield Record.FromString(pieces)
            pieces = b""


class Service(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.runs, self.sweeps, self.deleted, self.received = {}, [], set(), []
        self.refusing = False

    def graphql(self, query, variables):
        project = {"id": "p", "name": variables.get("project") or "plans", "entity": {"id": "e", "name": "lab"}}
        if "upsertBucket(" in query:
            name = variables.get("name") or variables["id"]
            if name in self.deleted:
                return 409, {
                    "errors": [{"message": f"run {name} was previously created and deleted; try a new run name"}]
                }
            self.runs.setdefault(name, {}).update({key: value for key, value in variables.items() if value})
            bucket = {"id": name, "name": name, "displayName": name, "project": project, "historyLineCount": 0}
            return 200, {"data": {"upsertBucket": {"bucket": bucket, "inserted": True}}}
        if "upsertSweep(" in query:
            self.sweeps.append(variables)
            sweep = {"name": f"sweep{len(self.sweeps)}", "project": project}
            return 200, {"data": {"upsertSweep": {"sweep": sweep, "configValidationWarnings": []}}}
        if "createRunFiles(" in query:
            files = [{"name": name, "uploadUrl": f"{self.url}/upload"} for name in variables["files"]]
            return 200, {"data": {"createRunFiles": {"runID": "r", "uploadHeaders": [], "files": files}}}
        viewer = {"id": "u", "entity": "lab", "username": "lab", "name": "lab", "flags": "{}", "teams": {"edges": []}}
        return 200, {"data": {"viewer": viewer, "serverInfo": {"features": []}, "model": {"bucket": None}}}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = gzip.decompress(body) if self.headers.get("Content-Encoding") == "gzip" else body
        self.server.received.append(body)
        status, answer = 200, {}
        if self.server.refusing:
            status, answer = 401, {"errors": [{"message": "user is not logged in"}]}
        elif self.path == "/graphql":
            request = json.loads(body)
            status, answer = self.server.graphql(request["query"], request.get("variables") or {})
        elif stream := re.fullmatch(r"/files/.*/(\w+)/file_stream", self.path):
            for line in json.loads(body).get("files", {}).get("wandb-summary.json", {}).get("content", []):
                self.server.runs[stream[1]]["summary"] = json.loads(line)
        self.send_response(status)
        self.send_header("Content-Length", str(len(content := json.dumps(answer).encode())))
        self.end_headers()
        self.wfile.write(content)

    do_PUT = do_GET = do_POST

    def log_message(self, *_):
        pass
