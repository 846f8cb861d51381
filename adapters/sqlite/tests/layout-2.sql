-- A file of layout 2. Every later release must open it, so never edit this.
PRAGMA application_id = 1296257108;
PRAGMA user_version = 2;
PRAGMA journal_mode = WAL;
CREATE TABLE tasks (
    id TEXT PRIMARY KEY,
    version INTEGER NOT NULL,
    due INTEGER NOT NULL,
    data BLOB NOT NULL
) STRICT;
CREATE INDEX tasks_by_due ON tasks (due);
ALTER TABLE tasks ADD COLUMN account INTEGER;
CREATE TABLE accounts (account INTEGER PRIMARY KEY, bytes INTEGER NOT NULL) STRICT;
CREATE TRIGGER charge AFTER INSERT ON tasks WHEN new.account IS NOT NULL BEGIN
    INSERT INTO accounts VALUES (new.account, 256 + length(new.data))
        ON CONFLICT DO UPDATE SET bytes = bytes + excluded.bytes;
END;
CREATE TRIGGER adjust AFTER UPDATE ON tasks WHEN length(new.data) != length(old.data) BEGIN
    UPDATE accounts SET bytes = bytes + length(new.data) - length(old.data)
        WHERE account = old.account;
END;
CREATE TRIGGER refund AFTER DELETE ON tasks BEGIN
    UPDATE accounts SET bytes = bytes - 256 - length(old.data) WHERE account = old.account;
    DELETE FROM accounts WHERE account = old.account AND bytes <= 0;
END;
INSERT INTO tasks VALUES ('late', 7, 1800000000000, X'7b7d', 7);
INSERT INTO tasks VALUES ('early', 1, 1700000000000, X'00ff', NULL);
