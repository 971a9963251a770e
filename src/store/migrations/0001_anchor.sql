-- Times are microseconds since 1970.

CREATE TABLE anchor_meta (
    key   TEXT PRIMARY KEY,
    value TEXT NOT NULL
) WITHOUT ROWID;

INSERT INTO anchor_meta VALUES ('device', lower(hex(randomblob(16))));

CREATE TABLE anchor_sessions (
    id         TEXT PRIMARY KEY,
    agent      TEXT,             -- NULL for a person's session
    origin     TEXT NOT NULL,    -- the name of the machine where it began
    created_at INTEGER NOT NULL,
    -- These two speak of this device alone.
    active_at  INTEGER,
    resumed    INTEGER NOT NULL DEFAULT 0
) WITHOUT ROWID;

CREATE INDEX anchor_sessions_by_activity ON anchor_sessions (active_at);

-- Each value changes on its own: a task, a fact, a note.
CREATE TABLE anchor_values (
    scope      TEXT NOT NULL,
    owner      TEXT NOT NULL,
    key        TEXT NOT NULL,
    value      TEXT,             -- NULL once removed
    changed_at INTEGER NOT NULL, -- rises with every change, whatever the clock does
    device     TEXT NOT NULL,
    PRIMARY KEY (scope, owner, key)
) WITHOUT ROWID;

CREATE TABLE anchor_records (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    uid         TEXT NOT NULL UNIQUE,
    device      TEXT NOT NULL,
    time        INTEGER NOT NULL,
    session     TEXT NOT NULL,
    guessed     INTEGER NOT NULL,
    task        TEXT,
    origin      TEXT NOT NULL,
    host        TEXT NOT NULL,   -- the alias as typed
    address     TEXT,            -- where that led; NULL for work on this machine
    tool        TEXT NOT NULL,
    command     TEXT,
    cwd         TEXT,
    title       TEXT,
    status      TEXT NOT NULL,
    exit        INTEGER,
    duration_ms INTEGER,
    process     TEXT             -- who is to finish a running record
);

CREATE INDEX anchor_records_by_time ON anchor_records (time);
CREATE INDEX anchor_records_by_session ON anchor_records (session, time);
CREATE INDEX anchor_records_by_host ON anchor_records (host COLLATE NOCASE, time);
CREATE INDEX anchor_records_by_address ON anchor_records (address, time);
CREATE INDEX anchor_records_running ON anchor_records (device) WHERE status = 'running';

-- What `install` found, for one account on one host.
CREATE TABLE anchor_installs (
    address TEXT NOT NULL,
    user    TEXT NOT NULL,
    machine TEXT,                -- the same for every address of one machine
    details TEXT NOT NULL,       -- JSON
    PRIMARY KEY (address, user)
) WITHOUT ROWID;
