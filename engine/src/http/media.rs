//! `Content-Type` and `Accept`, read as media types.

use http::{HeaderMap, StatusCode, header};
use mediatype::{MediaType, MediaTypeList, ReadParams, names};

use super::{
    Rejection,
    headers::{EVENT_STREAM, JSON, single},
};

/// Demanding JSON also makes a browser ask before it posts across origins.
pub(crate) fn check_post_media(headers: &HeaderMap) -> Result<(), Rejection> {
    let unsupported = |message| Err(Rejection::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, message));
    let content_type = single(headers, &header::CONTENT_TYPE).map_err(Rejection::bad_request)?;
    if !content_type.is_some_and(|it| is_type(it, JSON)) {
        return unsupported(format!("`Content-Type` must be {JSON}"));
    }
    let mut encodings = headers.get_all(header::CONTENT_ENCODING).iter();
    if encodings.any(|it| !it.as_bytes().eq_ignore_ascii_case(b"identity")) {
        return unsupported("The body must not have a `Content-Encoding`".into());
    }
    check_accept(headers, &[JSON, EVENT_STREAM])
}

pub(crate) fn check_get_media(headers: &HeaderMap) -> Result<(), Rejection> {
    check_accept(headers, &[EVENT_STREAM])
}

/// Whether `value` names `essence`, whatever its case and parameters.
pub(crate) fn is_type(value: &str, essence: &str) -> bool {
    value == essence
        || MediaType::parse(value).is_ok_and(|it| Ok(it.essence()) == MediaType::parse(essence))
}

fn check_accept(headers: &HeaderMap, needed: &[&str]) -> Result<(), Rejection> {
    // No header accepts anything. The second is what nearly every client sends.
    let is_usual =
        headers.get(header::ACCEPT).is_none_or(|it| it == "application/json, text/event-stream");
    if is_usual || needed.iter().all(|essence| accepts(headers, essence)) {
        return Ok(());
    }
    let message = format!("`Accept` must allow {}", needed.join(" and "));
    Err(Rejection::new(StatusCode::NOT_ACCEPTABLE, message))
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
