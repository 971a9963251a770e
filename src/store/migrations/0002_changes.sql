-- What each record changed. No table of the first migration is altered or read through, so
-- this is as quick for a long trail as for a short one. Earlier records are added by a backfill.

-- The records up to this id are yet to be backfilled. The row is removed when none is left.
CREATE TABLE anchor_backfill (last_id INTEGER NOT NULL);

INSERT INTO anchor_backfill SELECT id FROM anchor_records ORDER BY id DESC LIMIT 1;

-- A record's kind, effects, paths, script and the like.
CREATE TABLE anchor_details (
    record  INTEGER PRIMARY KEY,
    details TEXT NOT NULL        -- JSON
);

-- The records that are no look.
CREATE TABLE anchor_changes (
    time    INTEGER NOT NULL,
    id      INTEGER NOT NULL,
    host    TEXT NOT NULL,
    address TEXT,
    session TEXT NOT NULL,
    guessed INTEGER NOT NULL,
    PRIMARY KEY (time, id)
) WITHOUT ROWID;

CREATE INDEX anchor_changes_by_host ON anchor_changes (host COLLATE NOCASE, time);
CREATE INDEX anchor_changes_by_visit ON anchor_changes (address, session, guessed, time);

-- When each session last changed each host.
CREATE TABLE anchor_last_changes (
    address TEXT NOT NULL,
    session TEXT NOT NULL,
    guessed INTEGER NOT NULL,
    time    INTEGER NOT NULL,    -- when that change ended
    PRIMARY KEY (address, session, guessed)
) WITHOUT ROWID;

CREATE INDEX anchor_last_changes_by_time ON anchor_last_changes (address, time);

-- A row for each path of a record's effects, and for each folder above it.
CREATE TABLE anchor_paths (
    key  INTEGER NOT NULL,       -- a hash of the path
    time INTEGER NOT NULL,
    id   INTEGER NOT NULL,
    PRIMARY KEY (key, time, id)
) WITHOUT ROWID;

-- How each command, and each effect, ended on each host.
CREATE TABLE anchor_attempts (
    key    INTEGER NOT NULL,     -- a hash of the address, and of the command or effect
    failed INTEGER NOT NULL,
    time   INTEGER NOT NULL,
    id     INTEGER NOT NULL,
    PRIMARY KEY (key, failed, time, id)
) WITHOUT ROWID;

-- The effects whose latest attempt failed.
CREATE TABLE anchor_unresolved (
    key     INTEGER PRIMARY KEY,
    address TEXT NOT NULL,
    time    INTEGER NOT NULL,
    id      INTEGER NOT NULL
);

CREATE INDEX anchor_unresolved_by_time ON anchor_unresolved (address, time);

-- Where each alias has led.
CREATE TABLE anchor_aliases (
    host       TEXT NOT NULL COLLATE NOCASE,
    address    TEXT NOT NULL,    -- empty if it is not known, or for local work
    remote     INTEGER NOT NULL,
    first_seen INTEGER NOT NULL,
    last_seen  INTEGER NOT NULL,
    PRIMARY KEY (host, address)
) WITHOUT ROWID;

-- Start with each alias's latest address, which takes a few steps in the index for each alias.
WITH RECURSIVE typed (name) AS (
    SELECT min(host COLLATE NOCASE) FROM anchor_records
    UNION ALL
    SELECT (SELECT min(host COLLATE NOCASE) FROM anchor_records WHERE host > name COLLATE NOCASE)
    FROM typed WHERE name NOT NULL
    LIMIT 1000
)
INSERT INTO anchor_aliases
SELECT host, coalesce(address, ''), address NOT NULL OR host != origin, time, time
FROM typed CROSS JOIN anchor_records ON id = (
    SELECT id FROM (SELECT id, address, time FROM anchor_records
                    WHERE host = name COLLATE NOCASE ORDER BY time DESC LIMIT 5)
    ORDER BY address IS NULL, time DESC
);

-- The last two tables stay on this device: they are neither synced nor exported.

-- What an agent's hooks remember about one of its sessions.
CREATE TABLE anchor_agent_state (
    session    TEXT NOT NULL,
    key        TEXT NOT NULL,
    value      TEXT NOT NULL,
    changed_at INTEGER NOT NULL,
    PRIMARY KEY (session, key)
) WITHOUT ROWID;

-- The guard's holds and refusals, and each `allow`.
CREATE TABLE anchor_guard_events (
    id      INTEGER PRIMARY KEY,
    time    INTEGER NOT NULL,
    session TEXT NOT NULL,
    action  TEXT NOT NULL,
    host    TEXT NOT NULL,
    address TEXT,
    command TEXT,
    reason  TEXT,
    until   INTEGER
);
