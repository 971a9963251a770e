-- Times are microseconds since 1970. A row is `shared` once it is meant for PostgreSQL.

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
    changed_at INTEGER NOT NULL,
    device     TEXT NOT NULL,
    -- These three speak of this device alone.
    shared     INTEGER NOT NULL DEFAULT 0,
    active_at  INTEGER,
    resumed    INTEGER NOT NULL DEFAULT 0
) WITHOUT ROWID;

CREATE INDEX anchor_sessions_by_activity ON anchor_sessions (active_at);

-- Each value changes on its own: a task, a fact, a note.
CREATE TABLE anchor_values (
    id         INTEGER PRIMARY KEY AUTOINCREMENT, -- new with every change
    scope      TEXT NOT NULL,
    owner      TEXT NOT NULL,
    key        TEXT NOT NULL,
    value      TEXT,             -- NULL once removed
    changed_at INTEGER NOT NULL, -- rises with every change, whatever the clock does
    device     TEXT NOT NULL,
    shared     INTEGER NOT NULL DEFAULT 0,
    UNIQUE (scope, owner, key)
);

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
    process     TEXT,            -- who is to finish a running record
    shared      INTEGER NOT NULL DEFAULT 0
);

CREATE INDEX anchor_records_by_time ON anchor_records (time);
CREATE INDEX anchor_records_by_session ON anchor_records (session, time);
CREATE INDEX anchor_records_by_host ON anchor_records (host COLLATE NOCASE, time);
CREATE INDEX anchor_records_running ON anchor_records (device) WHERE status = 'running';
CREATE INDEX anchor_records_failed ON anchor_records (time, id, host, session)
    WHERE status IN ('failed', 'cut-off');
CREATE INDEX anchor_records_memory ON anchor_records (time) WHERE tool = 'memory';
CREATE INDEX anchor_records_unshared ON anchor_records (shared) WHERE shared = 0;

-- One row for each session on each host, so that a host's past is read without its records.
CREATE TABLE anchor_visits (
    address TEXT NOT NULL,
    session TEXT NOT NULL,
    seen_at INTEGER NOT NULL,
    -- The record that tells most: the heaviest, and of those the latest.
    record  INTEGER NOT NULL,
    weight  INTEGER NOT NULL,
    time    INTEGER NOT NULL,
    PRIMARY KEY (address, session)
) WITHOUT ROWID;

CREATE INDEX anchor_visits_by_time ON anchor_visits (address, seen_at);

-- The words of records and of values, by their ids. They arrive already split and folded.
CREATE VIRTUAL TABLE anchor_record_words USING fts5 (
    words, content = '', columnsize = 0, tokenize = 'ascii'
);
CREATE VIRTUAL TABLE anchor_value_words USING fts5 (
    words, content = '', columnsize = 0, tokenize = 'ascii'
);

-- The keys of the items that PostgreSQL has yet to hear of.
CREATE TABLE anchor_outbox (
    id  INTEGER PRIMARY KEY AUTOINCREMENT,
    key TEXT NOT NULL
);

-- Shared items that were pruned. A later use of the key must outrank that.
CREATE TABLE anchor_pruned (
    key     TEXT PRIMARY KEY,
    version INTEGER NOT NULL
) WITHOUT ROWID;

-- A masked copy of the rows that the context-anchor plugin keeps in PostgreSQL.
CREATE TABLE anchor_plugin_sessions (
    session_id TEXT PRIMARY KEY,
    state_json TEXT NOT NULL,
    updated_at TEXT NOT NULL,
    origin     TEXT NOT NULL
);

CREATE INDEX anchor_plugin_sessions_by_time ON anchor_plugin_sessions (updated_at);

-- What `install` found, for one account on one host.
CREATE TABLE anchor_installs (
    address TEXT NOT NULL,
    user    TEXT NOT NULL,
    machine TEXT,                -- the same for every address of one machine
    details TEXT NOT NULL,       -- JSON
    PRIMARY KEY (address, user)
) WITHOUT ROWID;
