"""A study's folder: its SQLite database, and the key with which ids are hashed."""

import hashlib
import hmac
import json
import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

import psutil

from trustai.errors import InputError
from trustai.store.files import write_bytes, writing
from trustai.store.store import Store

FORMAT = 1
DATABASE = "study.sqlite"
NETWORK_DISKS = "nfs", "lustre", "gpfs", "beegfs", "cifs", "smb", "ceph", "afs", "fuse.sshfs", "fuse.gluster", "panfs"
OWNED = "participant TEXT NOT NULL REFERENCES participants ON DELETE CASCADE"
TABLES = f"""
    CREATE TABLE facts (name TEXT PRIMARY KEY, value NOT NULL);
    CREATE TABLE strata (name TEXT PRIMARY KEY, assigned INTEGER NOT NULL);
    CREATE TABLE participants (
        participant TEXT PRIMARY KEY, id_hash TEXT UNIQUE NOT NULL, secret_hash TEXT UNIQUE NOT NULL,
        began TEXT NOT NULL, state TEXT NOT NULL DEFAULT 'active', step INTEGER NOT NULL DEFAULT 0,
        stratum TEXT, condition TEXT, tasks TEXT NOT NULL DEFAULT '[]', unblinded INTEGER NOT NULL DEFAULT 0
    );
    CREATE TABLE answers (
        {OWNED}, task TEXT, phase TEXT, question TEXT, answer TEXT NOT NULL,
        PRIMARY KEY (participant, task, phase, question)
    );
    CREATE TABLE messages (
        {OWNED}, task TEXT, turn INTEGER, sent TEXT NOT NULL, message TEXT NOT NULL, reply TEXT, flag TEXT,
        PRIMARY KEY (participant, task, turn)
    );
    CREATE TABLE exports (
        export INTEGER PRIMARY KEY, made TEXT NOT NULL, place TEXT NOT NULL, digests TEXT NOT NULL,
        withdrawn INTEGER NOT NULL DEFAULT 0
    );
    CREATE TABLE exported ({OWNED}, export INTEGER REFERENCES exports, PRIMARY KEY (participant, export));
    PRAGMA user_version = {FORMAT};
"""


@dataclass(frozen=True)
class Person:
    participant: str
    """A random pseudonym."""
    state: Literal["active", "finished", "left"]
    step: int
    condition: str | None
    tasks: list[str]


class Records:
    def __init__(self, folder: Path, store: Store, create: bool) -> None:
        self.folder = folder
        if not create and not (folder / DATABASE).is_file():
            raise InputError(f"There is no study's database in {folder}.")
        _check_place(folder.resolve(), store)
        if not (folder / DATABASE).exists():
            with writing(folder):
                folder.mkdir(0o700, parents=True, exist_ok=True, parent_mode=0o700)
                for name, content in {"key": secrets.token_hex(32), DATABASE: ""}.items():
                    (folder / name).touch(0o600)
                    (folder / name).write_text((folder / name).read_text() or content)
            if not (folder / ".gitignore").exists():
                write_bytes(folder / ".gitignore", f"/key\n/{DATABASE}*\n".encode())
        if not (folder / "key").is_file():
            raise InputError(
                f"{folder} has lost its file `key`, without which no participant can be found. Restore it."
            )
        self._key = (folder / "key").read_bytes()
        # The default journal is deleted after each change, where a write-ahead log would keep erased pages.
        self._database = sqlite3.connect(folder / DATABASE, timeout=30, autocommit=True, check_same_thread=False)
        self._database.row_factory = sqlite3.Row
        self._database.executescript("PRAGMA secure_delete = ON; PRAGMA foreign_keys = ON; PRAGMA synchronous = EXTRA")
        if not (found := self.value("PRAGMA user_version")):
            self._database.executescript(f"BEGIN; {TABLES} COMMIT")
        elif found > FORMAT:
            raise InputError(f"{folder} has format {found}, and this trustai reads format {FORMAT}. Upgrade trustai.")

    def close(self) -> None:
        self._database.close()

    def hashed(self, purpose: str, text: str = "") -> str:
        return hmac.new(self._key, f"{purpose}\0{text}".encode(errors="replace"), hashlib.sha256).hexdigest()

    def rows(self, statement: str, *values: object) -> list[sqlite3.Row]:
        return self._database.execute(statement, values).fetchall()

    def value(self, statement: str, *values: object) -> Any:
        return next((row[0] for row in self.rows(statement, *values)), None)

    @contextmanager
    def together(self) -> Iterator[None]:
        """All of its changes are on the disk when it ends, or none is. Nothing inside it may await."""
        self.rows("BEGIN IMMEDIATE")
        try:
            yield
            self.rows("COMMIT")
        finally:
            if self._database.in_transaction:
                self.rows("ROLLBACK")

    def fact(self, name: str) -> Any:
        return json.loads(self.value("SELECT value FROM facts WHERE name = ?", name) or "null")

    def set_fact(self, name: str, value: object) -> None:
        self.rows("INSERT OR REPLACE INTO facts VALUES (?, ?)", name, json.dumps(value))

    def with_secret(self, secret: str) -> Person | None:
        return self._person("secret_hash", self.hashed("secret", secret))

    def with_id(self, platform_id: str) -> Person | None:
        return self._person("id_hash", self.hashed("id", platform_id))

    def with_pseudonym(self, participant: str) -> Person | None:
        return self._person("participant", participant)

    def erase(self, person: Person) -> None:
        with self.together():
            held = "SELECT export FROM exported WHERE participant = ?"
            self.rows(f"UPDATE exports SET withdrawn = withdrawn + 1 WHERE export IN ({held})", person.participant)
            if self.rows("DELETE FROM participants WHERE participant = ? RETURNING 1", person.participant):
                self.set_fact("withdrawn", (self.fact("withdrawn") or 0) + 1)
        self.rows("VACUUM")  # a page that was split may hold stale copies, which secure_delete does not reach

    def _person(self, column: str, value: str) -> Person | None:
        found = self.rows(
            f"SELECT participant, state, step, condition, tasks FROM participants WHERE {column} = ?", value
        )
        return Person(**dict(found[0]) | {"tasks": json.loads(found[0]["tasks"])}) if found else None


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def _check_place(folder: Path, store: Store) -> None:
    if folder.is_relative_to(root := store.root.resolve()):
        raise InputError(f"A study's folder must be outside the store, {root}. Name another in `folder`.")
    mounts = [own for own in psutil.disk_partitions(all=True) if folder.is_relative_to(own.mountpoint)]
    if (kind := max(reversed(mounts), key=lambda own: len(own.mountpoint)).fstype).startswith(NETWORK_DISKS):
        raise InputError(f"{folder} is on {kind}, where SQLite can lose data. Name a folder on a local disk.")
