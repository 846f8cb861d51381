//! What both sides of Streamable HTTP know of its headers.

pub(crate) mod headers;
mod media;
pub(crate) mod routing;

pub(crate) use self::media::{Takes, is_type};
