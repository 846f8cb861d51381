//! One write: whether its owner has the room for it, and its statement.

use mcp_engine::tasks::{Record, Room};
use rusqlite::{Connection, OptionalExtension, params};

use crate::{file, signed};

pub(crate) enum Write {
    Create { id: String, record: Record },
    Swap { id: String, version: u64, record: Record },
    Remove { id: String, version: u64 },
}

/// The size of a record's data on either side of a write.
#[derive(Clone, Copy)]
pub(crate) struct Sizes {
    pub(crate) before: u64,
    pub(crate) after: u64,
}

impl Write {
    /// `None` if it would change nothing, since the id is taken or the version is not the stored one.
    pub(crate) fn sizes(&self, db: &Connection) -> rusqlite::Result<Option<Sizes>> {
        let (Self::Create { id, .. } | Self::Swap { id, .. } | Self::Remove { id, .. }) = self;
        let stored = db
            .prepare_cached("SELECT version, length(data) FROM tasks WHERE id = ?")?
            .query_row([id], |row| <(i64, i64)>::try_from(row))
            .optional()?;
        let size_at = |version: &u64| {
            stored.filter(|it| it.0 == signed(*version)).map(|it| it.1.cast_unsigned())
        };
        let (before, after) = match self {
            Self::Create { record, .. } => (stored.is_none().then_some(0), record.data.len()),
            Self::Swap { version, record, .. } => (size_at(version), record.data.len()),
            Self::Remove { version, .. } => (size_at(version), 0),
        };
        Ok(before.map(|before| Sizes { before, after: after as u64 }))
    }

    /// `room` for its owner. A record with no account may be anybody's, so it is not modest.
    pub(crate) fn owners_room(&self, db: &Connection, room: Room) -> rusqlite::Result<Room> {
        let has_accounts = file::has_accounts(db)?;
        let held: Option<i64> = match self {
            Self::Create { .. } if !has_accounts => Some(0),
            Self::Create { record, .. } => db
                .prepare_cached("SELECT coalesce(sum(bytes), 0) FROM accounts WHERE account = ?")?
                .query_row([record.account.cast_signed()], |row| row.get(0))?,
            Self::Swap { id, .. } if has_accounts => db
                .prepare_cached(
                    "SELECT bytes FROM tasks JOIN accounts USING (account) WHERE id = ?",
                )?
                .query_row([id], |row| row.get(0))
                .optional()?,
            Self::Swap { .. } | Self::Remove { .. } => None,
        };
        Ok(held.map_or(room, |held| room.held(held.cast_unsigned())))
    }

    pub(crate) fn is_new(&self) -> bool {
        matches!(self, Self::Create { .. })
    }

    /// It must follow [`sizes`](Self::sizes) in one transaction.
    pub(crate) fn run(&self, db: &Connection) -> rusqlite::Result<()> {
        match self {
            Self::Create { id, record } => {
                file::add_accounts(db)?;
                let Record { version, due, data, account, .. } = record;
                let row = params![id, signed(*version), signed(*due), data, account.cast_signed()];
                db.prepare_cached("INSERT INTO tasks VALUES (?, ?, ?, ?, ?)")?.execute(row)?
            }
            Self::Swap { id, record, .. } => db
                .prepare_cached("UPDATE tasks SET version = ?, due = ?, data = ? WHERE id = ?")?
                .execute(params![signed(record.version), signed(record.due), record.data, id])?,
            Self::Remove { id, .. } => {
                db.prepare_cached("DELETE FROM tasks WHERE id = ?")?.execute([id])?
            }
        };
        Ok(())
    }
}
