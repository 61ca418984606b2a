CREATE TABLE executions (
    id          TEXT NOT NULL UNIQUE,
    run_id      TEXT NOT NULL,
    -- The folder of the rehearse.toml, since several projects share one data folder.
    workspace   TEXT NOT NULL,
    project_id  TEXT NOT NULL,
    key         TEXT NOT NULL,
    status      TEXT NOT NULL,
    started_us  INTEGER NOT NULL,
    -- The claim of the process that runs it. Null once it has its verdict.
    owner       TEXT,
    -- The record as JSON: without its steps and diagnostics, and whole.
    summary     TEXT NOT NULL,
    record      TEXT NOT NULL
) STRICT;

CREATE INDEX executions_by_time ON executions (workspace, started_us);
CREATE INDEX executions_by_project ON executions (workspace, project_id, started_us);
CREATE INDEX executions_by_test ON executions (workspace, key, started_us);
CREATE INDEX executions_by_run ON executions (run_id);
CREATE INDEX executions_open ON executions (owner) WHERE owner IS NOT NULL;
