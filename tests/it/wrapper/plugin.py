"""Writes as the context-anchor plugin does, a whole row at a time, until stdin ends."""

import json
import select
import sqlite3
import sys

db = sqlite3.connect(sys.argv[1])
db.execute("PRAGMA journal_mode=WAL")
db.execute("PRAGMA synchronous=NORMAL")
db.execute(
    "CREATE TABLE IF NOT EXISTS sessions"
    "(session_id TEXT PRIMARY KEY, state_json TEXT NOT NULL, updated_at TEXT NOT NULL)"
)
count = 0
while not select.select([sys.stdin], [], [], 0.002)[0]:
    count += 1
    state = json.dumps({"current_task": "ls", "count": count})
    db.execute(
        "INSERT OR REPLACE INTO sessions VALUES ('s1', ?, datetime('now'))", (state,)
    )
    db.commit()
(state,) = db.execute("SELECT state_json FROM sessions").fetchone()
assert json.loads(state)["count"] == count
