-- What each test saw the last time that it passed, as JSON.
CREATE TABLE memories (
    workspace   TEXT NOT NULL,
    key         TEXT NOT NULL,
    memory      TEXT NOT NULL,
    PRIMARY KEY (workspace, key)
) STRICT;
