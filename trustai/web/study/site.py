"""A study's pages."""

import asyncio
import io
import secrets
import zipfile
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from typing import Annotated, Any

from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.security import HTTPBasic, HTTPBasicCredentials

from trustai.store.store import Store
from trustai.web.serving import form_of, new_app, page, see, with_cookie
from trustai.web.study.export import export
from trustai.web.study.flow import Flow
from trustai.web.study.questions import RefusedError
from trustai.web.study.records import Person
from trustai.web.study.withdrawal import outdated_exports, withdraw

PATIENCE = 10
"""Seconds for which a request waits for the model. Then the page says so, and reloads itself."""
LONGEST_ID, SECRET_LENGTH = 200, 43

Handler = Callable[[Request], Awaitable[Response]]


class Site:
    """Every handler is a coroutine, so that none sees the database in the middle of another's change."""

    def __init__(self, flow: Flow, store: Store) -> None:
        self._flow, self._records, self._study, self._store = flow, flow.records, flow.study, store
        self._cookie = f"study-{self._records.hashed('cookie')[:8]}"
        self.token = self._records.hashed("researcher")[:32]

    def app(self) -> FastAPI:
        app, researcher = new_app(lifespan=self._running), [Depends(self._check_token)]
        flow = self._flow
        routes: dict[str, tuple[Handler, Handler | None]] = {
            "": (self._home, None),
            "resume": (self._resume, None),
            "consent": (self._to_home, self._consent),  # a refused form leaves its address in the browser's bar
            "next": (self._to_home, self._acting(flow.submit)),
            "send": (self._to_home, self._acting(flow.send)),
            "retry": (self._to_home, self._acting(flow.reword)),
            "leave": (self._confirm, self._acting(lambda person, _: flow.leave(person))),
            "debriefing": (self._to_home, self._debrief),
            "withdraw": (self._confirm, self._withdraw),
        }
        for name, (get, post) in routes.items():
            app.get(f"/{name}")(get)
            if post:
                app.post(f"/{name}")(post)
        app.get("/researcher", dependencies=researcher)(self._progress)
        app.post("/export", dependencies=researcher)(self._export)
        return app

    @asynccontextmanager
    async def _running(self, _: FastAPI) -> AsyncIterator[None]:
        warming = asyncio.create_task(self._flow.assistant.warm_up())
        yield
        for task in (warming, *self._flow.replying.values()):
            task.cancel()
        await self._flow.assistant.close()

    async def _home(self, request: Request) -> Response:
        """An id only enrols. What opens a person's data is the secret in their cookie and their private link."""
        person, platform_id = self._person(request), self._platform_id(request)
        known = self._records.with_id(platform_id) if platform_id else None
        if person and (not platform_id or known == person):
            return self._current(request, person)
        if request.cookies.get(self._cookie) == self._records.hashed("id", platform_id):
            return self._page(request, "debriefing", person=None, withdrawn=True)
        if known or not platform_id:
            return self._page(request, "elsewhere" if known else "no_id", 200 if known else 400)
        return self._consent_page(request)

    async def _to_home(self, request: Request) -> Response:
        return see(request, f"./?{request.url.query}".removesuffix("?"))

    async def _resume(self, request: Request) -> Response:
        secret = request.query_params.get("key", "")
        return see(request, cookie=(self._cookie, secret) if self._records.with_secret(secret) else None)

    async def _consent(self, request: Request) -> Response:
        """The secret comes with the form, so that sending it again, after a lost answer, finds the same person."""
        form, platform_id = await form_of(request), self._platform_id(request)
        secret = form.get("secret", "")
        if (
            not platform_id
            or len(secret) != SECRET_LENGTH
            or not secret.replace("-", "").replace("_", "").isalnum()
            or not secret.isascii()
        ):
            return await self._to_home(request)
        try:
            if form.get("agree") != "yes":
                raise RefusedError(f"{self._study.texts.unanswered} {self._study.texts.agree}")
            self._flow.enrol(platform_id, secret)
        except RefusedError as error:
            return self._consent_page(request, str(error))
        if (person := self._records.with_secret(secret)) and person == self._records.with_id(platform_id):
            return see(request, cookie=(self._cookie, secret))
        return await self._to_home(request)

    def _acting(self, act: Callable[[Person, Mapping[str, str]], None]) -> Handler:
        async def handle(request: Request) -> Response:
            form = await form_of(request)
            if not (person := self._person(request)):
                return see(request)
            try:
                act(person, form)
                replying = self._flow.reply(person := self._person(request) or person)
            except RefusedError as error:
                return self._current(request, person, str(error), form)
            if replying:
                await asyncio.wait([replying], timeout=PATIENCE)
            return see(request)

        return handle

    async def _confirm(self, request: Request) -> Response:
        action = request.url.path.rpartition("/")[2]
        return self._page(request, "confirm", action=action) if self._person(request) else see(request)

    async def _debrief(self, request: Request) -> Response:
        """For someone who has lost their secret. It shows nothing of theirs, and their row is marked."""
        if not (person := self._records.with_id(self._platform_id(request))):
            return see(request)
        self._flow.unblind(person)
        return self._page(request, "debriefing", person=None, withdrawn=False)

    async def _withdraw(self, request: Request) -> Response:
        if not (person := self._person(request)):
            return see(request)
        gone = self._records.value("SELECT id_hash FROM participants WHERE participant = ?", person.participant)
        withdraw(self._records, self._store, person)
        response = self._page(request, "debriefing", person=person, withdrawn=True)
        return with_cookie(response, request, (self._cookie, gone))  # only their browser remembers them

    async def _check_token(self, given: Annotated[HTTPBasicCredentials, Depends(HTTPBasic())]) -> None:
        if not secrets.compare_digest(given.password.encode(), self.token.encode()):
            raise HTTPException(401, headers={"WWW-Authenticate": "Basic"})

    async def _progress(self, request: Request) -> Response:
        counts = ", ".join(f"sum(state = '{state}')" for state in ("active", "finished", "left"))
        arms = self._records.rows(f"SELECT stratum, condition, {counts} FROM participants GROUP BY 1, 2 ORDER BY 1, 2")
        withdrawn = self._records.fact("withdrawn") or 0
        return self._page(request, "progress", arms=arms, withdrawn=withdrawn, exports=outdated_exports(self._records))

    async def _export(self) -> Response:
        with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
            for name, table in export(self._records, "A download").items():
                archive.writestr(name, table)
        headers = {"Content-Disposition": 'attachment; filename="study.zip"'}
        return Response(content.getvalue(), headers=headers, media_type="application/zip")

    def _person(self, request: Request) -> Person | None:
        return self._records.with_secret(request.cookies.get(self._cookie, ""))

    def _platform_id(self, request: Request) -> str:
        given = request.query_params.get(self._study.id_parameter, "").strip()
        return given if len(given) <= LONGEST_ID else ""

    def _consent_page(self, request: Request, error: str = "") -> Response:
        """A browser that holds no one's secret gets the new one at once, in case the answer to its consent is lost."""
        own = request.cookies.get(self._cookie, "")
        secret = own if len(own) == SECRET_LENGTH and not self._person(request) else secrets.token_urlsafe(32)
        response = self._page(request, "consent", 422 if error else 200, error=error, secret=secret)
        return with_cookie(response, request, None if self._person(request) else (self._cookie, secret))

    def _current(self, request: Request, person: Person, error: str = "", form: Mapping[str, str] = {}) -> Response:
        shown: dict[str, Any] = {"person": person, "link": request.cookies[self._cookie], "error": error, "form": form}
        if person.state != "active":
            return self._page(request, "debriefing", withdrawn=False, **shown)
        if (step := self._flow.step(person)).phase == "chat":
            shown |= {"talk": self._flow.conversation(person), "waiting": person.participant in self._flow.replying}
        return self._page(
            request, "chat" if step.phase == "chat" else "questions", 422 if error else 200, step=step, **shown
        )

    def _page(self, request: Request, name: str, status: int = 200, **values: Any) -> Response:
        shared = {"study": self._study, "texts": self._study.texts, "query": request.url.query, "error": "", "link": ""}
        return page(f"study/{name}", status, **shared | values)
