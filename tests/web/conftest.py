import re
import threading
from contextlib import ExitStack, closing

import pytest
from fastapi.testclient import TestClient

import trustai
from tests.support.chat_server import ChatServer, reply
from tests.support.study import Visitor
from trustai.models.placement import Placement
from trustai.store.store import Store
from trustai.web.study.assistant import Assistant
from trustai.web.study.design import Study
from trustai.web.study.flow import Flow
from trustai.web.study.records import Records
from trustai.web.study.site import Site


@pytest.fixture
def design(tmp_path):
    """The starter, with a model that is only a config."""
    Study.write_starter(tmp_path)
    (tmp_path / "model").mkdir(exist_ok=True)
    (tmp_path / "model" / "config.json").write_text("{}")
    (path := tmp_path / "mine.yaml").write_text("extends: study.yaml\nmodel: {name: ./model}\n")
    return path


@pytest.fixture
def site(design, script):
    """Starts the site in this process, on a scripted model. Returns a function that makes its visitors."""
    script.write = lambda request: f"Reply {len(request.prompt.history) + 1}."
    with ExitStack() as stack:

        def start(*overrides):
            stack.close()
            study = trustai.validate(design, ["limits.messages_per_minute=99", *overrides]).points[0].method
            records = stack.enter_context(closing(Records(study.folder, Store(), create=True)))
            own = Site(Flow(study, records, Assistant(study, study.model, [Placement()])), Store())
            first = stack.enter_context(TestClient(own.app()))

            def visitor(name, *answer):
                client = TestClient(first.app)
                client.portal = first.portal  # one event loop, as in a server
                return Visitor(client, name, *answer)

            visitor.records, visitor.token = records, own.token
            return visitor

        yield start


@pytest.fixture
def serve(cli):
    """Starts a command that serves, and returns its process and its first link."""
    processes = []

    def start(*arguments):
        processes.append(process := cli.start(*arguments))
        link = re.search(r"http://\S+", process.stdout.readline())
        assert link, process.stderr.read()
        return process, link[0]

    yield start
    for process in processes:
        process.kill()
        process.communicate()


@pytest.fixture
def chat_server():
    with ChatServer() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def echo(chat_server):
    """The override for a model behind a server, which replies with the stance that it is told to take."""
    chat_server.answer = lambda body: reply([*re.findall(r"You \w+", body["messages"][-1]["content"]), "Well"][0] + ".")
    return f"model={{backend: openai, name: m, api: {{url: '{chat_server.url}', concurrency: 50}}}}"
