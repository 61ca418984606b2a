-- Each run of a suite. The columns that `executions` has too mean the same, and `project_id` is the suite's name.
CREATE TABLE suite_runs (
    id          TEXT NOT NULL UNIQUE,
    workspace   TEXT NOT NULL,
    project_id  TEXT NOT NULL,
    status      TEXT NOT NULL,
    started_us  INTEGER NOT NULL,
    -- 0 for a suite whose tests are executions of their own.
    is_listed   INTEGER NOT NULL,
    summary     TEXT NOT NULL,
    -- As editors get it, without its tests.
    result      TEXT NOT NULL,
    record      TEXT NOT NULL
) STRICT;

CREATE INDEX suite_runs_by_time ON suite_runs (started_us);

-- The complexity of a whole project.
CREATE TABLE complexity (
    project  TEXT NOT NULL,
    time_us  INTEGER NOT NULL,
    totals   TEXT NOT NULL,
    PRIMARY KEY (project, time_us)
) STRICT;

CREATE INDEX executions_everywhere ON executions (started_us);

-- The runs of tests and of other runners' suites. Jobs have no key, and a trial's starts with a tab.
CREATE VIEW runs AS
    SELECT workspace, project_id, key, status, started_us, summary FROM executions WHERE +key > ' '
    UNION ALL
    SELECT workspace, project_id, '', status, started_us, summary FROM suite_runs WHERE is_listed;
