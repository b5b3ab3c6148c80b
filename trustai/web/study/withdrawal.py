"""Erasing a participant, and telling the researcher what is out of reach."""

import json

from trustai.store.erasure import erase
from trustai.store.store import Store
from trustai.web.study.records import Person, Records, now


def withdraw(records: Records, store: Store, person: Person) -> list[str]:
    """Returns the runs that were removed. They go first, since only the database knows whom to look for."""
    held = "SELECT digests FROM exports JOIN exported USING (export) WHERE participant = ?"
    digests = {digest for (own,) in records.rows(held, person.participant) for digest in json.loads(own)}
    try:
        runs = erase(store, person.participant, digests) if digests else []
    except OSError as error:
        runs, place = [], f"The results in {store.root}, which could not be removed ({error.strerror})"
        records.rows("INSERT INTO exports VALUES (NULL, ?, ?, '[]', 1)", now(), place)
    records.erase(person)
    return runs


def outdated_exports(records: Records) -> list[str]:
    """Those with someone who has since withdrawn."""
    rows = records.rows("SELECT made, place, withdrawn FROM exports WHERE withdrawn ORDER BY export")
    return [f"{place}, made at {made}: {count} withdrawn" for made, place, count in rows]
