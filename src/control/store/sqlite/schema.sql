CREATE TABLE sessions (
    place   INTEGER PRIMARY KEY,
    id      TEXT NOT NULL UNIQUE,
    root    TEXT NOT NULL,
    parent  TEXT,
    lane    TEXT NOT NULL,
    wave    TEXT NOT NULL,
    ended   INTEGER NOT NULL,
    asking  INTEGER NOT NULL,
    due     INTEGER,
    records INTEGER NOT NULL,
    body    TEXT NOT NULL
) STRICT;
CREATE INDEX sessions_by_lane ON sessions (lane);
CREATE INDEX sessions_by_parent ON sessions (parent) WHERE parent IS NOT NULL;
CREATE INDEX sessions_asking ON sessions (asking) WHERE asking = 1;
CREATE INDEX sessions_by_due ON sessions (due) WHERE due IS NOT NULL;

CREATE TABLE records (
    cursor   INTEGER PRIMARY KEY,
    session  TEXT NOT NULL,
    envelope TEXT NOT NULL,
    payload  TEXT,
    hash     TEXT NOT NULL
) STRICT;
CREATE INDEX records_by_session ON records (session);

CREATE TABLE items (
    session TEXT NOT NULL,
    kind    TEXT NOT NULL,
    name    TEXT NOT NULL,
    text    TEXT NOT NULL,
    PRIMARY KEY (session, kind, name)
) STRICT;
