"""Scripted participants, who go through a study's pages over HTTP as a browser would."""

import html
import re
import time

import httpx2


def hidden(text):
    return dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', text))


def offered(text):
    """Each question of a page: its options, or the range of its number."""
    found = {
        name: range(int(low), int(high) + 1)
        for name, low, high in re.findall(r'name="q\.(\w+)" min="(\d+)" max="(\d+)"', text)
    }
    for name, label in re.findall(r'name="q\.(\w+)" value="\d+"[^>]*>([^<]*)', text):
        found.setdefault(name, []).append(html.unescape(label))
    return found


def first_answers(questions, _):
    areas = [name for name in questions if name.startswith("area_")]
    return {name: own[0] for name, own in questions.items()} | dict.fromkeys(areas, 100 // (len(areas) or 1))


class Visitor:
    def __init__(self, client, name, answer=first_answers):
        """`answer` takes a page's questions, and this visitor."""
        self.client, self.name, self.answer = client, name, answer
        self.page, self.seen, self.acknowledged, self.outages = None, [], [], 0

    def open(self):
        return self._show(self.client.get("/", params={"PROLIFIC_PID": self.name}))

    def post(self, action, **form):
        return self._show(self.client.post(f"/{action}", data=hidden(self.page.text) | form))

    def advance(self):
        """Sends the current page's form. False once there is none."""
        text = self.page.text
        if 'name="agree"' in text:
            self.post(f"consent?PROLIFIC_PID={self.name}", agree="yes")
        elif questions := offered(text):
            given = self.answer(questions, self)
            sent = {f"q.{name}": questions[name].index(own) if type(own) is str else own for name, own in given.items()}
            assert self.post("next", **sent).is_success
            self.acknowledged += map(str, given.values())
        elif 'action="next"' in text:
            self.post("next")
        elif 'action="send"' in text:
            message = f"Message {len(self.seen)} of {self.name[::-1]}"
            assert self.post("send", message=message).is_success
            self.acknowledged.append(message)
        elif 'action="retry"' in text:
            self.post("retry")
        elif "refresh" in text:
            self.open()
        else:
            return False
        return True

    def until(self, words):
        self.page or self.open()
        while words not in self.page.text:
            assert self.advance(), self.page.text
        return self

    def finish(self):
        """Reloads when the server is gone."""
        for _ in range(600):
            try:
                self.open()
                return self.until("completion code")
            except httpx2.TransportError:
                self.outages += 1
                time.sleep(0.2)
        raise TimeoutError

    def _show(self, response):
        self.page = response
        self.seen.append(response.text)
        return response
