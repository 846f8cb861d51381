//! The server's side of Streamable HTTP, in both eras. Start at [`HttpEndpoint`].

mod arrival;
mod bearer;
mod blocks;

mod connection;
mod endpoint;
mod exchange;
mod head;
mod options;
mod permit;
mod replay;
mod request;
mod response;
mod session;
mod sessions;
mod site;

pub use self::{
    arrival::Arrival,
    bearer::TokenCheck,
    connection::{HttpConnection, HttpTransmit},
    endpoint::{Accepted, HttpEndpoint},
    head::RequestHead,
    options::EndpointOptions,
    request::HttpRequest,
    response::HttpResponse,
    sessions::Sessions,
};
