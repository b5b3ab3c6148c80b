"""A model whose answers a test decides."""

import re

from trustai.data.images import read_image
from trustai.errors import RowError
from trustai.models.requests import Choice, Completion, Generate

CUT = "<cut>"
"""Ends a reply that is to have reached the token limit."""


def plans_in(prompt):
    """The numbered lists that a prompt shows."""
    return re.findall(r"^1\. .*(?:\n\d+\. .*)*", prompt.text, re.MULTILINE)


def write(request):
    """A draft names its request. Each revision adds a step to the plan that it is shown."""
    prompt = request.prompt
    if "Problems" in prompt.start:
        return f"1. Fault {request.seed % 997}."
    if old := re.search(r"Old plan: (.*)", prompt.text):
        steps = [*re.split(r"(?<=\.) ", old[1]), f"Check {request.seed % 997}."]
        return "\n".join(f"{number}. {step}" for number, step in enumerate(steps, 1))
    asked = re.findall(r"Request: (.*)", prompt.text)[-1]
    return f"1. {asked}" + (f"\n2. Variant {request.seed % 997}." if request.seed else "")


def prefer_own_and_longer(request):
    """Prefers the plan that names the request, and then the longer."""
    plans = plans_in(request.prompt)
    asked = re.findall(r"(?:Request|request is): (.*)", request.prompt.text)[-1]
    merit = [(asked in plan, plan.count("\n")) for plan in plans]
    if " Yes" in request.options:
        return " Yes" if merit[1] > merit[0] else " No"
    if " 1" in request.options:
        return f" {min(5, 2 + merit[0][1]) if merit[0][0] else 1}"
    if " Tie" in request.options and merit[0] == merit[1]:
        return " Tie"
    return request.options[merit.index(max(merit))]


class Script:
    def __init__(self):
        self.write, self.choose = write, prefer_own_and_longer
        self.requests, self.loads = [], []

    def open(self, spec, placement):
        self.loads.append(spec.name.rpartition("/")[2])
        self._read = set()
        return self

    def close(self):
        pass

    def step(self, requests):
        return [(ticket, self._answer(request)) for ticket, request in requests]

    def _answer(self, request):
        self.requests.append(request)
        try:
            for image in set(request.prompt.images) - self._read:
                read_image(image, 64)
                self._read.add(image)
        except RowError as error:
            return error
        if isinstance(request, Generate):
            text = request.prompt.start.rpartition("1.")[0] + self.write(request)
            return Completion(text.removesuffix(CUT), len(text.split()), 10, truncated=text.endswith(CUT))
        answer = self.choose(request)
        if answer not in request.options:
            return Choice((1 / len(request.options),) * len(request.options), 0.001, answer, 10)
        return Choice(tuple(float(option == answer) for option in request.options), 1.0, answer, 10)
