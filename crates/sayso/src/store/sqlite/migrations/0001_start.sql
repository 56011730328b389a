CREATE TABLE organizations (
    number   INTEGER PRIMARY KEY,
    slug     TEXT    NOT NULL UNIQUE,
    revision INTEGER NOT NULL DEFAULT 0,
    stamp    INTEGER NOT NULL DEFAULT 0
) STRICT;

CREATE TABLE facts (
    org       INTEGER NOT NULL,
    key       TEXT    NOT NULL,
    body      TEXT    NOT NULL,
    from_file INTEGER NOT NULL,
    PRIMARY KEY (org, key)
) STRICT, WITHOUT ROWID;

-- Each entry is under the revision that it was made on.
CREATE TABLE changes (
    org      INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    stamp    INTEGER NOT NULL,
    body     TEXT    NOT NULL,
    PRIMARY KEY (org, revision)
) STRICT;

CREATE TABLE actions (
    sequence INTEGER PRIMARY KEY,
    org      INTEGER NOT NULL,
    id       TEXT    NOT NULL,
    agent    TEXT    NOT NULL,
    action   TEXT    NOT NULL,
    UNIQUE (org, id)
) STRICT;
CREATE INDEX actions_by_org ON actions (org);
CREATE INDEX actions_by_agent ON actions (org, agent);

-- Apart from `actions`, so that a step does not write a large input again.
CREATE TABLE progress (
    sequence    INTEGER PRIMARY KEY,
    org         INTEGER NOT NULL,
    version     INTEGER NOT NULL,
    waits_until INTEGER,
    progress    TEXT    NOT NULL
) STRICT;
CREATE INDEX inbox ON progress (org, waits_until) WHERE waits_until IS NOT NULL;

CREATE TABLE leases (
    org      INTEGER NOT NULL,
    id       TEXT    NOT NULL,
    sequence INTEGER NOT NULL,
    PRIMARY KEY (org, id)
) STRICT, WITHOUT ROWID;

-- A row is a block of entries, numbered from last - count + 1 to last.
CREATE TABLE audit (
    org   INTEGER NOT NULL,
    last  INTEGER NOT NULL,
    count INTEGER NOT NULL,
    body  BLOB    NOT NULL,
    PRIMARY KEY (org, last)
) STRICT;
