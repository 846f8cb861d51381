-- A file of layout 1. Every later release must open it, so never edit this.
PRAGMA application_id = 1296257108;
PRAGMA user_version = 1;
PRAGMA journal_mode = WAL;
CREATE TABLE tasks (
    id TEXT PRIMARY KEY,
    version INTEGER NOT NULL,
    due INTEGER NOT NULL,
    data BLOB NOT NULL
) STRICT;
CREATE INDEX tasks_by_due ON tasks (due);
INSERT INTO tasks VALUES ('late', 7, 1800000000000, X'7b7d');
INSERT INTO tasks VALUES ('early', 1, 1700000000000, X'00ff');
