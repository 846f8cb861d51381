//! The server's side of Streamable HTTP, in both eras. Start at [`HttpEndpoint`].

mod bearer;
mod blocks;

mod connection;
mod endpoint;
mod exchange;
mod options;
mod permit;
mod replay;
mod request;
mod response;
mod session;
mod sessions;
mod site;

pub use self::{
    bearer::TokenCheck,
    connection::{HttpConnection, HttpTransmit},
    endpoint::{Accepted, HttpEndpoint},
    options::EndpointOptions,
    request::HttpRequest,
    response::HttpResponse,
    sessions::Sessions,
};
