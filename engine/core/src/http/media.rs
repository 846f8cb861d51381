//! `Content-Type` and `Accept`, read as media types.

use http::{HeaderMap, header};
use mediatype::{MediaType, MediaTypeList, ReadParams, names};

use super::headers::{EVENT_STREAM, JSON};

/// Whether `value` names `essence`, whatever its case and parameters.
pub(crate) fn is_type(value: &str, essence: &str) -> bool {
    value == essence
        || MediaType::parse(value).is_ok_and(|it| Ok(it.essence()) == MediaType::parse(essence))
}

/// Which of the two kinds of response a request takes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Takes {
    #[default]
    Both,
    Json,
    Events,
    Neither,
}

impl Takes {
    pub(crate) fn of(headers: &HeaderMap) -> Self {
        // No header accepts anything. The second is what nearly every client sends.
        if headers.get(header::ACCEPT).is_none_or(|it| it == "application/json, text/event-stream")
        {
            return Self::Both;
        }
        match (accepts(headers, JSON), accepts(headers, EVENT_STREAM)) {
            (true, true) => Self::Both,
            (true, false) => Self::Json,
            (false, true) => Self::Events,
            (false, false) => Self::Neither,
        }
    }
}

/// The most specific range that matches decides (RFC 9110, section 12.5.1).
fn accepts(headers: &HeaderMap, essence: &str) -> bool {
    let Ok(wanted) = MediaType::parse(essence) else { return false };
    let lists = headers.get_all(header::ACCEPT).iter().filter_map(|it| it.to_str().ok());
    let ranges = lists.flat_map(MediaTypeList::new).flatten();
    let verdicts = ranges.filter_map(|range| {
        let specificity = match (range.ty == wanted.ty, range.subty == names::_STAR) {
            _ if range.essence() == wanted => 2,
            (true, true) => 1,
            (false, true) if range.ty == names::_STAR => 0,
            _ => return None,
        };
        let quality = range.get_param(names::Q).and_then(|q| q.as_str().parse::<f32>().ok());
        Some((specificity, quality != Some(0.0)))
    });
    verdicts.max().is_some_and(|(_, accepted)| accepted)
}
