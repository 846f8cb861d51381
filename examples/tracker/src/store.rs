//! The issues, in SQLite. Its calls block, so the tools that make them are plain functions, which get
//! threads of their own.

use std::{
    path::Path,
    sync::{Mutex, MutexGuard, PoisonError},
};

use rusqlite::{Connection, OptionalExtension, Row, params};

use crate::{error::TrackerError, tenant::Tenant};

const PAGE: u32 = 100;
const LAYOUT: &str = "
    CREATE TABLE IF NOT EXISTS issues (
        tenant TEXT NOT NULL, number INTEGER NOT NULL, title TEXT NOT NULL, author TEXT NOT NULL,
        is_open INTEGER NOT NULL, PRIMARY KEY (tenant, number)
    )";

#[derive(serde::Serialize, schemars::JsonSchema)]
pub struct Issue {
    number: u32,
    title: String,
    author: String,
    is_open: bool,
}

pub struct Store(Mutex<Connection>);

impl Store {
    pub fn open(path: &Path) -> Result<Self, TrackerError> {
        let connection = Connection::open(path)?;
        connection.execute_batch(LAYOUT)?;
        Ok(Self(Mutex::new(connection)))
    }

    pub fn add(&self, tenant: &Tenant, title: &str, author: &str) -> Result<Issue, TrackerError> {
        let insert = "INSERT INTO issues
            SELECT ?1, coalesce(max(number), 0) + 1, ?2, ?3, TRUE FROM issues WHERE tenant = ?1
            RETURNING *";
        Ok(self.connection().query_one(insert, params![tenant.name(), title, author], read)?)
    }

    pub fn close(&self, tenant: &Tenant, number: u32) -> Result<Issue, TrackerError> {
        let update =
            "UPDATE issues SET is_open = FALSE WHERE tenant = ?1 AND number = ?2 RETURNING *";
        let closed = self.connection().query_one(update, params![tenant.name(), number], read);
        closed.optional()?.ok_or(TrackerError::NotFound(number))
    }

    pub fn page(&self, tenant: &Tenant, after: u32) -> Result<Vec<Issue>, TrackerError> {
        let select =
            "SELECT * FROM issues WHERE tenant = ?1 AND number > ?2 ORDER BY number LIMIT ?3";
        let connection = self.connection();
        let mut select = connection.prepare_cached(select)?;
        let issues = select.query_map(params![tenant.name(), after, PAGE], read)?;
        Ok(issues.collect::<Result<_, _>>()?)
    }

    /// Each statement is a transaction, so a panic leaves nothing half done.
    fn connection(&self) -> MutexGuard<'_, Connection> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn read(row: &Row<'_>) -> rusqlite::Result<Issue> {
    Ok(Issue {
        number: row.get("number")?,
        title: row.get("title")?,
        author: row.get("author")?,
        is_open: row.get("is_open")?,
    })
}
