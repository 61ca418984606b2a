-- Task sessions that have ended.
CREATE TABLE tasks (
    id          TEXT NOT NULL UNIQUE,
    workspace   TEXT NOT NULL,
    created_at  TEXT NOT NULL,
    -- Its task, URL and status, in lower case.
    words       TEXT NOT NULL,
    session     TEXT NOT NULL
) STRICT;

CREATE INDEX tasks_by_time ON tasks (workspace, created_at);
