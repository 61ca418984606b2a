-- The source files that each test file used when it last passed.
CREATE TABLE footprints (
    project    TEXT NOT NULL,
    test       TEXT NOT NULL,
    footprint  TEXT NOT NULL,
    PRIMARY KEY (project, test)
) STRICT;

-- The coverage of whole runs.
CREATE TABLE coverage (
    project  TEXT NOT NULL,
    time_us  INTEGER NOT NULL,
    totals   TEXT NOT NULL,
    -- Only the latest has one.
    report   TEXT,
    PRIMARY KEY (project, time_us)
) STRICT;
