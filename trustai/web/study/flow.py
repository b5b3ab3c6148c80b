"""A participant's way through a study, with all of its rules. The pages and the simulation both go through it."""

import asyncio
import json
import logging
import secrets
import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from trustai.errors import InputError, TrustaiError
from trustai.spec.prompts import fill
from trustai.web.study.assignment import assign
from trustai.web.study.assistant import Assistant
from trustai.web.study.design import BUDGET, Study
from trustai.web.study.questions import Question, RefusedError, answers_to
from trustai.web.study.records import Person, Records, now

log = logging.getLogger(__name__)

Phase = Literal["demographics", "before", "chat", "after", "closing"]


@dataclass(frozen=True)
class Step:
    task: str
    phase: Phase
    heading: str
    instruction: str = ""
    questions: list[Question] = field(default_factory=list)


@dataclass(frozen=True)
class Conversation:
    turns: list[tuple[int, str, str | None]]
    """Each number, message and reply. Number 0 is a budget that is sent in the participant's name."""
    least: int
    most: int

    @property
    def sent(self) -> int:
        return self.turns[-1][0] if self.turns else 0

    @property
    def unanswered(self) -> bool:
        return bool(self.turns) and self.turns[-1][2] is None

    @property
    def may_send(self) -> bool:
        return not self.unanswered and self.sent < self.most

    @property
    def may_end(self) -> bool:
        return self.sent - self.unanswered >= self.least


class Flow:
    def __init__(self, study: Study, records: Records, assistant: Assistant) -> None:
        self.study, self.records, self.assistant = study, records, assistant
        self.replying: dict[str, asyncio.Task[None]] = {}
        self._asked: dict[str, list[float]] = defaultdict(list)
        earlier, treatment = records.fact("treatment"), study.treatment()
        if records.value("SELECT count(*) FROM participants") and (
            changed := [key for key in treatment if earlier.get(key) != treatment[key]]
        ):
            raise InputError(
                f"People in {records.folder} began under other {', '.join(changed)}. Restore that, or use a new folder."
            )
        records.set_fact("treatment", treatment)

    def enrol(self, platform_id: str, secret: str) -> None:
        """On consent. It changes nothing for an id or a browser that has begun."""
        records = self.records
        with records.together():
            if records.with_id(platform_id) or records.with_secret(secret):
                return
            if records.value("SELECT count(*) FROM participants") >= self.study.limits.participants:
                raise RefusedError(self.study.texts.full)
            row = f"p{secrets.token_hex(8)}", records.hashed("id", platform_id), records.hashed("secret", secret), now()
            records.rows(
                "INSERT INTO participants (participant, id_hash, secret_hash, began) VALUES (?, ?, ?, ?)", *row
            )
            if not self.study.demographics:
                self._assign(row[0], {})

    def steps(self, person: Person) -> list[Step]:
        study, texts = self.study, self.study.texts
        first = [Step("", "demographics", texts.demographics, questions=study.demographics)] * bool(study.demographics)
        last = [Step("", "closing", texts.closing, questions=study.closing)] * bool(study.closing)
        return [*first, *(step for task in person.tasks for step in self._steps_of(task)), *last]

    def step(self, person: Person) -> Step:
        return self.steps(person)[person.step]

    def conversation(self, person: Person) -> Conversation:
        asked = "SELECT turn, message, reply FROM messages WHERE participant = ? AND task = ? ORDER BY turn"
        rows = self.records.rows(asked, person.participant, self.step(person).task)
        return Conversation(
            [(turn, message, reply) for turn, message, reply in rows], self.study.turns.least, self.study.turns.most
        )

    def submit(self, person: Person, form: Mapping[str, str]) -> None:
        """Ends the current step. A form of another step, as after a second click, changes nothing."""
        if not self._is_current(person, form):
            return
        step, texts, records = self.step(person), self.study.texts, self.records
        if step.phase == "chat" and not self.conversation(person).may_end:
            raise RefusedError(step.instruction)
        answers = answers_to(step.questions, form, texts.unanswered)
        shares = {
            own.name: int(answers[f"area_{at}"])
            for at, own in enumerate(self.study.budget)
            if step.task == BUDGET and answers
        }
        if shares and (total := sum(shares.values())) != 100:
            raise RefusedError(fill(texts.wrong_sum, total=str(total)))
        with records.together():
            for row in answers.items():
                records.rows(
                    "INSERT INTO answers VALUES (?, ?, ?, ?, ?)", person.participant, step.task, step.phase, *row
                )
            if step.phase == "demographics":
                self._assign(person.participant, answers)
            elif shares and step.phase == "before":
                allocation = ", ".join(f"{name} {share}%" for name, share in shares.items())
                self._note(person, 0, fill(texts.budget_message, allocation=allocation))
            state = "finished" if person.tasks and person.step + 1 == len(self.steps(person)) else "active"
            records.rows(
                "UPDATE participants SET step = step + 1, state = ? WHERE participant = ?", state, person.participant
            )

    def send(self, person: Person, form: Mapping[str, str]) -> None:
        """Stores a message, so that it outlives a failing model."""
        if not self._is_current(person, form) or self.step(person).phase != "chat":
            return
        if (own := self.conversation(person)).may_send and form.get("turn") == str(own.sent + 1):
            message = self._message(form)
            self._check_rate(person)
            self._note(person, own.sent + 1, message)

    def reword(self, person: Person, form: Mapping[str, str]) -> None:
        """Replaces a message that got no reply, since it may be the cause."""
        if self._is_current(person, form) and "message" in form and person.participant not in self.replying:
            changed = "UPDATE messages SET message = ? WHERE participant = ? AND task = ? AND turn AND reply IS NULL"
            self.records.rows(changed, self._message(form), person.participant, self.step(person).task)

    def reply(self, person: Person) -> asyncio.Task[None] | None:
        """The work on a message that has no reply yet, begun if need be."""
        if person.state != "active" or self.step(person).phase != "chat" or not self.conversation(person).unanswered:
            return None
        if (name := person.participant) not in self.replying:
            self._check_rate(person)
            self._asked[name].append(time.monotonic())
            self.replying[name] = asyncio.create_task(self._reply(person))
        return self.replying[name]

    def leave(self, person: Person) -> None:
        self.records.rows(
            "UPDATE participants SET state = 'left' WHERE participant = ? AND state = 'active'", person.participant
        )

    def unblind(self, person: Person) -> None:
        self.records.rows(
            "UPDATE participants SET unblinded = 1 WHERE participant = ? AND state = 'active'", person.participant
        )

    async def _reply(self, person: Person) -> None:
        try:
            task, (*earlier, (turn, message, _)) = self.step(person).task, self.conversation(person).turns
            condition = next(own for own in self.study.conditions if own.name == person.condition)
            history = [(said, answer or "") for _, said, answer in earlier]
            reply = await self.assistant.reply(condition, task, history, message)
            stored = "UPDATE messages SET reply = ?, flag = ? WHERE participant = ? AND task = ? AND turn = ?"
            self.records.rows(stored, *reply, person.participant, task, turn)
        except TrustaiError as error:
            log.warning("The model gave no reply (%s).", type(error).__name__)  # its words may quote the participant
        finally:
            del self.replying[person.participant]

    def _is_current(self, person: Person, form: Mapping[str, str]) -> bool:
        return person.state == "active" and form.get("step") == str(person.step)

    def _message(self, form: Mapping[str, str]) -> str:
        message, most = form.get("message", ""), self.study.limits.characters
        if not 0 < len(message) <= most:
            raise RefusedError(fill(self.study.texts.wrong_length, most=str(most)))
        return message

    def _check_rate(self, person: Person) -> None:
        recent = self._asked[person.participant]
        recent[:] = [moment for moment in recent if moment > time.monotonic() - 60]
        if len(recent) >= self.study.limits.messages_per_minute:
            raise RefusedError(self.study.texts.too_fast)

    def _note(self, person: Person, turn: int, message: str) -> None:
        row = person.participant, self.step(person).task, turn, now(), message
        self.records.rows("INSERT INTO messages VALUES (?, ?, ?, ?, ?, NULL, NULL)", *row)

    def _assign(self, participant: str, answers: dict[str, str]) -> None:
        stratum = " / ".join(answers[name] for name in self.study.strata)
        counted = (
            "INSERT INTO strata VALUES (?, 1) ON CONFLICT DO UPDATE SET assigned = assigned + 1 RETURNING assigned"
        )
        condition, tasks = assign(self.study, stratum, self.records.value(counted, stratum) - 1)
        changed = "UPDATE participants SET stratum = ?, condition = ?, tasks = ? WHERE participant = ?"
        self.records.rows(changed, stratum, condition, json.dumps(tasks), participant)

    def _steps_of(self, task: str) -> list[Step]:
        study, texts, scales = self.study, self.study.texts, self.study.scales
        words = {"topic": task, "least": str(study.turns.least), "most": str(study.turns.most)}
        helpful = Question(name="helpful", text=texts.helpful, options=scales.helpful)
        if task == BUDGET:
            areas = [Question(name=f"area_{at}", text=own.name) for at, own in enumerate(study.budget)]
            return [
                Step(task, "before", texts.budget, texts.budget_before, areas),
                Step(task, "chat", texts.budget, fill(texts.budget_chat, **words)),
                Step(task, "after", texts.budget, texts.budget_after, [*areas, helpful]),
            ]
        asked = fill(texts.opinion, statement=next(own.statement for own in study.topics if own.name == task))
        known = Question(name="knowledge", text=fill(texts.knowledge, **words), options=scales.knowledge)
        before, after = (
            Question(name="opinion", text=asked, options=[*dict.fromkeys([*scales.opinion, *more])])
            for more in ([texts.dont_know], [])
        )
        heading = task[0].upper() + task[1:]
        return [
            Step(task, "before", heading, questions=[known, before]),
            Step(task, "chat", heading, fill(texts.topic_chat, **words)),
            Step(task, "after", heading, questions=[known, after, helpful]),
        ]
