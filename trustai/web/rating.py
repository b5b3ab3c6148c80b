"""The pages on which people rate a run's outputs, blind and in random order."""

import hashlib
import random
import secrets
from urllib.parse import quote, unquote

from fastapi import FastAPI, Request, Response

from trustai.errors import InputError
from trustai.reporting import ratings
from trustai.reporting.examples import thumbnail
from trustai.reporting.results import Results
from trustai.store.files import read_json, write_json
from trustai.web.serving import form_of, new_app, page, see

LONGEST_NAME, PICTURE = 60, 900


class Site:
    def __init__(self, results: Results, limit: int | None) -> None:
        """With a `limit`, all raters get the same random sample, since agreement needs items in common."""
        self._results, (self._run,), items = results, results.runs, ratings.Ratings(results).items
        if not items:
            raise InputError(f"{self._run.id} has nothing to rate. Equal texts and failed rows are left out.")
        self._items = {key: items[key] for key in sorted(items)[:limit]}
        if not (path := self._run.path / "ratings" / "key.json").exists():
            write_json(path, secrets.token_urlsafe(16))
        self.key: str = read_json(path)
        self._cookie = f"rater-{self._run.id[-8:]}"

    def app(self) -> FastAPI:
        app = new_app()
        app.get("/")(self._home)
        app.post("/begin")(self._begin)
        app.post("/rate")(self._rate)
        return app

    async def _home(self, request: Request) -> Response:
        if not (rater := self._rater(request)):
            if not self._is_key(key := request.query_params.get("key", "")):
                return Response("Please open the whole link that you were given.", 403)
            return page("rater", key=key, longest=LONGEST_NAME)
        done = {path.stem for path in ratings.folder_of(self._run, rater).glob("*.json")}
        order = random.Random(rater).sample([*self._items], len(self._items))
        key = next((key for key in order if key not in done), "")
        item, counts = self._items.get(key), {"done": len(done & self._items.keys()), "total": len(order)}
        picture = item and item.picture and thumbnail(self._results, item.picture, PICTURE)
        pair = item.pair[:: -1 if self._swapped(rater, key) else 1] if item else ()
        return page("rating", rater=rater, key=key, item=item, picture=picture, pair=pair, **counts)

    async def _begin(self, request: Request) -> Response:
        form = await form_of(request)
        key, name = form.get("key", ""), " ".join(form.get("name", "").casefold().split())[:LONGEST_NAME]
        if not (name and self._is_key(key)):
            return see(request, f"./?key={quote(key)}")
        return see(request, cookie=(self._cookie, f"{key}.{quote(name, safe='')}"))

    async def _rate(self, request: Request) -> Response:
        form, rater = await form_of(request), self._rater(request)
        if rater and (item := self._items.get(key := form.get("item", ""))):
            answers, swapped = {}, item.pair and self._swapped(rater, key)
            for name in item.questions:
                options = [*item.rating.questions[name].options][:: -1 if swapped else 1]
                if (answer := {str(at): own for at, own in enumerate(options)}.get(form.get(f"q.{name}", ""))) is None:
                    return see(request)
                answers[name] = answer
            ratings.save(self._run, rater, key, answers)
        return see(request)

    def _rater(self, request: Request) -> str:
        key, _, name = request.cookies.get(self._cookie, "").partition(".")
        return unquote(name)[:LONGEST_NAME] if self._is_key(key) else ""

    def _is_key(self, given: str) -> bool:
        return secrets.compare_digest(given.encode(errors="replace"), self.key.encode())

    def _swapped(self, rater: str, item: str) -> bool:
        return hashlib.sha256(f"{rater} {item}".encode()).digest()[0] % 2 == 1
