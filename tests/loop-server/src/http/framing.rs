//! HTTP/1.1 messages as bytes (RFC 9112), read with `httparse`. It knows nothing of MCP.

use bytes::{Buf, Bytes, BytesMut};
use http::{HeaderMap, Request, Response, StatusCode, Version, header, request::Parts};
use httparse::{EMPTY_HEADER, Status};

/// The longest head, chunk size line or trailer section.
pub const HEAD_BYTES: usize = 64 * 1024;
const MAX_HEADERS: usize = 100;

pub const CONTINUE: Bytes = Bytes::from_static(b"HTTP/1.1 100 Continue\r\n\r\n");
pub const LAST_CHUNK: Bytes = Bytes::from_static(b"0\r\n\r\n");

/// What comes next in a request's body.
#[derive(Clone, Copy, PartialEq)]
pub enum Body {
    Sized(u64),
    ChunkSize,
    Chunk(u64),
    Trailers,
}

pub struct BrokenBody;

/// Takes a request's head from `input`, once all of it is there.
pub fn take_head(input: &mut BytesMut) -> Result<Option<(Parts, Body)>, StatusCode> {
    let mut headers = [EMPTY_HEADER; MAX_HEADERS];
    let mut parsed = httparse::Request::new(&mut headers);
    let length = match parsed.parse(input) {
        Ok(Status::Complete(length)) => length,
        Ok(Status::Partial) if input.len() < HEAD_BYTES => return Ok(None),
        Ok(Status::Partial) | Err(httparse::Error::TooManyHeaders) => {
            return Err(StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE);
        }
        Err(_) => return Err(StatusCode::BAD_REQUEST),
    };
    // A stream is sent in chunks, which HTTP/1.0 lacks.
    if parsed.version != Some(1) {
        return Err(StatusCode::HTTP_VERSION_NOT_SUPPORTED);
    }
    let mut request = Request::builder()
        .version(Version::HTTP_11)
        .method(parsed.method.unwrap_or_default())
        .uri(parsed.path.unwrap_or_default());
    for field in parsed.headers.iter() {
        request = request.header(field.name, field.value);
    }
    let (head, ()) = request.body(()).map_err(|_| StatusCode::BAD_REQUEST)?.into_parts();
    input.advance(length);
    let body = Body::of(&head.headers).ok_or(StatusCode::BAD_REQUEST)?;
    Ok(Some((head, body)))
}

/// Whether the list in the header `name` holds `token`.
pub fn has_token(headers: &HeaderMap, name: header::HeaderName, token: &str) -> bool {
    let lists = headers.get_all(name).iter().filter_map(|list| list.to_str().ok());
    lists.flat_map(|list| list.split(',')).any(|it| it.trim().eq_ignore_ascii_case(token))
}

impl Body {
    pub const ENDED: Self = Self::Sized(0);

    /// Section 6.3. Framing that could be read in two ways is refused.
    fn of(headers: &HeaderMap) -> Option<Self> {
        let lengths = Vec::from_iter(headers.get_all(header::CONTENT_LENGTH));
        let codings = Vec::from_iter(headers.get_all(header::TRANSFER_ENCODING));
        match (&lengths[..], &codings[..]) {
            ([], []) => Some(Self::ENDED),
            ([length], []) if length.as_bytes().iter().all(u8::is_ascii_digit) => {
                length.to_str().ok()?.parse().ok().map(Self::Sized)
            }
            ([], [coding]) if coding.as_bytes().eq_ignore_ascii_case(b"chunked") => {
                Some(Self::ChunkSize)
            }
            _ => None,
        }
    }

    /// Takes the next bytes of the body from `input`. There are none at its end, or until more arrive.
    pub fn take(&mut self, input: &mut BytesMut) -> Result<Option<BytesMut>, BrokenBody> {
        loop {
            let parsed = match self {
                Self::Sized(0) => return Ok(None),
                Self::Chunk(0) if input.len() < 2 => Status::Partial,
                Self::Chunk(0) if input.starts_with(b"\r\n") => {
                    Status::Complete((2, Self::ChunkSize))
                }
                Self::Chunk(0) => return Err(BrokenBody),
                Self::Sized(left) | Self::Chunk(left) => {
                    let length = (*left).min(input.len() as u64);
                    *left -= length;
                    return Ok((length > 0).then(|| input.split_to(length as usize)));
                }
                Self::ChunkSize => match httparse::parse_chunk_size(input).or(Err(BrokenBody))? {
                    Status::Complete((length, 0)) => Status::Complete((length, Self::Trailers)),
                    Status::Complete((length, size)) => {
                        Status::Complete((length, Self::Chunk(size)))
                    }
                    Status::Partial => Status::Partial,
                },
                Self::Trailers => {
                    let mut trailers = [EMPTY_HEADER; MAX_HEADERS];
                    match httparse::parse_headers(input, &mut trailers).or(Err(BrokenBody))? {
                        Status::Complete((length, _)) => Status::Complete((length, Self::ENDED)),
                        Status::Partial => Status::Partial,
                    }
                }
            };
            match parsed {
                Status::Complete((length, next)) => {
                    input.advance(length);
                    *self = next;
                }
                Status::Partial if input.len() < HEAD_BYTES => return Ok(None),
                Status::Partial => return Err(BrokenBody),
            }
        }
    }
}

/// The status line and headers of `response`.
pub fn head(response: &Response<Bytes>) -> Bytes {
    let mut head = format!("HTTP/1.1 {}\r\n", response.status()).into_bytes();
    for (name, value) in response.headers() {
        head.extend([name.as_str().as_bytes(), b": ", value.as_bytes(), b"\r\n"].concat());
    }
    head.extend(b"\r\n");
    head.into()
}

/// `bytes` as one chunk. They must not be empty, as that would end the body.
pub fn chunk(bytes: Bytes) -> [Bytes; 3] {
    [format!("{:x}\r\n", bytes.len()).into(), bytes, Bytes::from_static(b"\r\n")]
}
