CREATE TABLE anchor_hub (
    single boolean PRIMARY KEY DEFAULT true CHECK (single),
    id     text NOT NULL,  -- tells this database from any other
    epoch  text NOT NULL,  -- new whenever the server is found to have lost commits
    head   bigint NOT NULL -- the last `place` that was given out
);

INSERT INTO anchor_hub (id, epoch, head)
VALUES (clock_timestamp()::text || ' ' || random()::text, 'first', 0);

-- The latest form of every session, value and record.
CREATE TABLE anchor_items (
    key     text COLLATE "C" PRIMARY KEY,
    place   bigint NOT NULL UNIQUE,    -- new with every change, in the order of the commits
    version bigint NOT NULL,
    device  text COLLATE "C" NOT NULL, -- decides between equal versions
    body    text                       -- a line of `export`; NULL once pruned
);
