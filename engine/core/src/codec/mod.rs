//! Bytes to frames, and frames to messages. Pure, and unaware of what any method means.

mod cursor;
mod envelope;
mod events;
mod frame;
mod incoming;
mod lines;
mod measure;
mod params;
mod repeats;
mod scan;
#[cfg(feature = "http")]
pub(crate) mod sse;
mod strings;

#[cfg(feature = "schema")]
pub(crate) use self::cursor::{Cursor, Unfit};
#[cfg(any(feature = "http", feature = "schema"))]
pub(crate) use self::params::as_text;
#[cfg(feature = "http")]
pub(crate) use self::{envelope::peek_method, measure::weight};
pub use self::{
    events::{Event, EventDecoder, EventTooLong},
    frame::Frame,
    lines::LineDecoder,
};
pub(crate) use self::{
    incoming::{Incoming, Outcome},
    lines::{append_line, escape_line_breaks},
    measure::check as check_size,
    params::{Members, Params},
    repeats::Repeats,
    strings::append_string,
};
