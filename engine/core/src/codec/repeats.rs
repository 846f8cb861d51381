//! Members of `_meta` that a sender repeats in every message. Comparing them with a text that has been
//! read before costs far less than reading them again.

use std::{ops::Range, sync::OnceLock};

use super::{cursor::Cursor, measure::Tally};

/// The longest run that is remembered.
const MAX_BYTES: usize = 8192;

/// The first few runs that it has been told of. It never forgets one, so it needs no lock.
#[derive(Debug, Default)]
pub(crate) struct Repeats([OnceLock<Run>; 32]);

/// Members that follow one another, with no blank space.
#[derive(Debug)]
pub(super) struct Run {
    pub(super) first_key: Box<str>,
    /// All that follows the first key and its colon. It ends with a string or an object, so that nothing
    /// which follows it could belong to its last value.
    pub(super) text: Box<str>,
    pub(super) first_value: Range<usize>,
    /// Where the key and the value of each later member stand in `text`.
    pub(super) others: Vec<(Range<usize>, Range<usize>)>,
    /// Its depth counts from the object that holds the members.
    pub(super) tally: Tally,
}

impl Repeats {
    /// Remembers these keys and the texts of their values, if there is room.
    pub(crate) fn add<'a>(&self, members: impl Iterator<Item = (&'a str, &'a str)> + Clone) {
        let bytes: usize = members.clone().map(|(key, value)| key.len() + value.len()).sum();
        if bytes <= MAX_BYTES
            && let Some(free) = self.0.iter().find(|slot| slot.get().is_none())
            && let Some(run) = Run::new(members)
        {
            // Another thread may have taken the place, and then the run is only read as usual.
            _ = free.set(run);
        }
    }

    /// The run that begins with `key`, and goes on as `rest` does.
    #[inline]
    pub(super) fn find(&self, key: &str, rest: &[u8]) -> Option<&Run> {
        let mut runs = self.0.iter().map_while(OnceLock::get);
        runs.find(|run| *run.first_key == *key && rest.starts_with(run.text.as_bytes()))
    }
}

impl Run {
    fn new<'a>(mut members: impl Iterator<Item = (&'a str, &'a str)>) -> Option<Self> {
        let (first_key, first_value) = members.next()?;
        let mut text = first_value.to_owned();
        let mut others = Vec::new();
        for (key, value) in members {
            if key.contains(['"', '\\']) {
                return None;
            }
            let key_start = text.len() + r#",""#.len();
            text.extend([r#",""#, key, r#"":"#, value]);
            others.push((key_start..key_start + key.len(), text.len() - value.len()..text.len()));
        }
        if !text.ends_with(['"', '}']) {
            return None;
        }

        let object = format!(r#"{{"":{text}}}"#);
        let mut cursor = Cursor::new(&object, usize::MAX);
        cursor.value().ok()?;
        let mut tally = cursor.finish().ok()?;
        tally.objects -= 1;
        tally.deepest -= 1;
        let first_value = 0..first_value.len();
        Some(Self { first_key: first_key.into(), text: text.into(), first_value, others, tally })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        Limits,
        codec::{Frame, Incoming},
    };

    /// All that reading a request with this `_meta` gives.
    fn read(meta: &str, limits: &Limits, repeats: Option<&Repeats>) -> String {
        let text =
            format!(r#"{{"jsonrpc":"2.0","id":1,"method":"m","params":{{"_meta":{meta}}}}}"#);
        match Frame::from_bytes(text.as_bytes()).read_expecting(limits, repeats) {
            Incoming::Request { params, bytes, .. } => {
                format!("{:?}, {bytes} bytes", Vec::from_iter(params.meta.iter()))
            }
            Incoming::Invalid { error, .. } => error.message,
            _ => panic!("{text} is a request"),
        }
    }

    #[test]
    fn a_long_run_is_not_remembered() {
        let (repeats, padded) = (Repeats::default(), format!("{{{}}}", " ".repeat(MAX_BYTES)));
        repeats.add([("c", &*padded)].into_iter());
        assert!(repeats.find("c", padded.as_bytes()).is_none());
    }

    #[test]
    fn a_message_reads_the_same_whatever_is_remembered() {
        let heavy = format!(r#"{{"deep":[[{}]]}}"#, ["{}"; 20].join(","));
        let repeats = Repeats::default();
        repeats.add([("v", r#""1""#), ("c", &*heavy)].into_iter());
        repeats.add([("v", r#""1""#), ("n", "1")].into_iter());
        let run = format!(r#""v":"1","c":{heavy}"#);
        assert!(repeats.find("v", &run.as_bytes()[r#""v":"#.len()..]).is_some());

        let metas = [
            format!("{{{run}}}"),
            format!(r#"{{"before":1,{run},"after":2}}"#),
            format!("{{{run},{run}}}"),
            format!("{{{run}x}}"),
            format!("{{{}}}", run.replace(r#""v":"#, r#""v": "#)),
            r#"{"v":"1","c":{}}"#.into(),
            r#"{"v":"1","n":12}"#.into(),
        ];
        let depths = (1..10).map(|depth| Limits::default().message_depth(depth));
        let counts = (1..120).map(|count| Limits::default().message_values(count));
        for limits in depths.chain(counts) {
            for meta in &metas {
                assert_eq!(
                    read(meta, &limits, Some(&repeats)),
                    read(meta, &limits, None),
                    "{meta}"
                );
            }
        }
    }
}
