//! The rules of Streamable HTTP, over the `http` crate's types. Pure: no I/O, and time is an
//! argument.

pub(crate) mod bearer;
pub(crate) mod headers;
mod media;
mod options;
mod rejection;
mod replay;
pub(crate) mod routing;
mod sessions;
mod site;

#[cfg(feature = "http-client")]
pub(crate) use self::media::is_type;
pub use self::options::HttpOptions;
pub(crate) use self::{
    media::{check_get_media, check_post_media},
    rejection::{Rejection, status_of},
    replay::{EventId, ReplayLog},
    sessions::{SessionId, Sessions},
    site::{Route, Site},
};
