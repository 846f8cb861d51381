//! A task as a store's record. Format 2 is [`StoredTask`] as JSON. Format 1 lacks `tool` and
//! `field_orders`, and a record stays in it until its task ends.

use serde::Deserialize;

use super::{Record, StoreError, StoredTask, millis};

pub(super) const FORMAT: u32 = 2;

impl StoredTask {
    /// What a store keeps of it as this version.
    pub fn record(&self, version: u64) -> Record {
        let due = self.lease().map_or(self.expires, |lease| lease.min(self.expires));
        Record::new(version, due, serde_json::to_vec(self).expect("a task holds only JSON"))
    }

    /// The task in a record of this or an earlier release.
    ///
    /// # Errors
    /// If the record is damaged, or has a newer format.
    pub fn read(record: &Record) -> Result<Self, StoreError> {
        #[derive(Deserialize)]
        struct Head {
            format: u32,
        }
        let task = serde_json::from_slice::<Self>(&record.data);
        let format = task
            .as_ref()
            .map(|it| it.format)
            .or_else(|_| serde_json::from_slice(&record.data).map(|it: Head| it.format));
        match format {
            Ok(format) if format > FORMAT => {
                Err(StoreError::newer_format(format_args!("a task has format {format}")))
            }
            // The cause would quote the record.
            _ => task.map_err(|cause| {
                StoreError::unavailable(format_args!(
                    "a task is damaged at byte {}",
                    cause.column()
                ))
            }),
        }
    }

    /// Whether a record that cannot be [`read`](Self::read) is still known to be ours and expired.
    pub fn is_expired_wreck(record: &Record, now: crate::Now) -> bool {
        #[derive(Deserialize)]
        struct Head {
            format: u32,
            expires: u64,
        }
        serde_json::from_slice(&record.data)
            .is_ok_and(|it: Head| it.format <= FORMAT && it.expires <= millis(now.unix()))
    }

    /// JSON is written to any depth, but read only to 127 levels.
    pub(crate) fn is_too_deep(&self) -> bool {
        Self::read(&self.record(0)).is_err()
    }
}
