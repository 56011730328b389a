CREATE TABLE organizations (
    number   INTEGER PRIMARY KEY,
    slug     TEXT    NOT NULL UNIQUE,
    revision INTEGER NOT NULL DEFAULT 0,
    stamp    INTEGER NOT NULL DEFAULT 0
) STRICT;

-- SQLite does not notice a changed byte within a value, so rules and progress have a `checksum`.
CREATE TABLE facts (
    org       INTEGER NOT NULL,
    key       TEXT    NOT NULL,
    body      TEXT    NOT NULL,
    from_file INTEGER NOT NULL,
    checksum  INTEGER NOT NULL,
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
    sequence INTEGER PRIMARY KEY AUTOINCREMENT,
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
    agent       TEXT    NOT NULL,
    version     INTEGER NOT NULL,
    waits_until INTEGER,
    notice_due  INTEGER,
    is_open     INTEGER NOT NULL,
    progress    TEXT    NOT NULL,
    checksum    INTEGER NOT NULL
) STRICT;
CREATE INDEX inbox ON progress (org, waits_until) WHERE waits_until IS NOT NULL;
CREATE INDEX outbox ON progress (org, notice_due) WHERE notice_due IS NOT NULL;
CREATE INDEX open_actions ON progress (org) WHERE is_open;
CREATE INDEX open_by_agent ON progress (org, agent) WHERE is_open;

CREATE TABLE leases (
    org      INTEGER NOT NULL,
    id       TEXT    NOT NULL,
    sequence INTEGER NOT NULL,
    PRIMARY KEY (org, id)
) STRICT, WITHOUT ROWID;
CREATE INDEX leases_by_action ON leases (sequence);

-- A row is a block of entries, numbered from last - count + 1 to last.
CREATE TABLE audit (
    org      INTEGER NOT NULL,
    last     INTEGER NOT NULL,
    count    INTEGER NOT NULL,
    previous BLOB    NOT NULL,
    link     BLOB    NOT NULL,
    body     BLOB    NOT NULL,
    PRIMARY KEY (org, last)
) STRICT;

CREATE TABLE nonces (
    org        INTEGER NOT NULL,
    digest     TEXT    NOT NULL,
    expires_at INTEGER NOT NULL,
    PRIMARY KEY (org, digest)
) STRICT, WITHOUT ROWID;

CREATE TABLE counts (
    org      INTEGER NOT NULL,
    key      TEXT    NOT NULL,
    hour     INTEGER NOT NULL,
    allowed  INTEGER NOT NULL,
    asked    INTEGER NOT NULL,
    denied   INTEGER NOT NULL,
    approved INTEGER NOT NULL,
    rejected INTEGER NOT NULL,
    PRIMARY KEY (org, key, hour)
) STRICT, WITHOUT ROWID;

CREATE TABLE charges (
    org      INTEGER NOT NULL,
    key      TEXT    NOT NULL,
    action   TEXT    NOT NULL,
    amount   INTEGER NOT NULL,
    frees_at INTEGER NOT NULL,
    PRIMARY KEY (org, key, action)
) STRICT, WITHOUT ROWID;
CREATE INDEX charges_by_time ON charges (org, key, frees_at);

-- The sum of each key's charges, kept so by the triggers below.
CREATE TABLE totals (
    org   INTEGER NOT NULL,
    key   TEXT    NOT NULL,
    total INTEGER NOT NULL,
    PRIMARY KEY (org, key)
) STRICT, WITHOUT ROWID;

CREATE TRIGGER charge_added AFTER INSERT ON charges BEGIN
    INSERT INTO totals VALUES (new.org, new.key, new.amount) ON CONFLICT DO UPDATE SET total = total + new.amount;
END;
CREATE TRIGGER charge_changed AFTER UPDATE ON charges WHEN new.amount <> old.amount BEGIN
    UPDATE totals SET total = total + new.amount - old.amount WHERE org = old.org AND key = old.key;
END;
CREATE TRIGGER charge_removed AFTER DELETE ON charges BEGIN
    UPDATE totals SET total = total - old.amount WHERE org = old.org AND key = old.key;
END;
