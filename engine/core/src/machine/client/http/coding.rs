//! Bodies that come compressed although the client has asked for none. It asks for none because a
//! compressing proxy tends to hold a stream's events back.

use std::io::{self, Write};

use flate2::write::{MultiGzDecoder, ZlibDecoder};
use http::{HeaderMap, header};

use super::ClientError;
use crate::wire::excerpt;

/// Undoes the `Content-Encoding` of a response, piece by piece.
#[derive(Debug)]
pub struct BodyDecoder(Box<Coding>);

#[derive(Debug)]
enum Coding {
    Gzip(MultiGzDecoder<Vec<u8>>),
    Deflate(ZlibDecoder<Vec<u8>>),
}

impl BodyDecoder {
    /// The decoder for a response with these headers, if it needs one.
    ///
    /// # Errors
    /// If it is compressed with neither gzip nor deflate.
    pub fn new(response: &HeaderMap) -> Result<Option<Self>, ClientError> {
        let Some(name) = response.get(header::CONTENT_ENCODING) else { return Ok(None) };
        let name = String::from_utf8_lossy(name.as_bytes()).trim().to_ascii_lowercase();
        let coding = match name.as_str() {
            "gzip" | "x-gzip" => Coding::Gzip(MultiGzDecoder::new(Vec::new())),
            "deflate" => Coding::Deflate(ZlibDecoder::new(Vec::new())),
            // Servers write such as `none` to keep their framework from compressing.
            _ if !["br", "zstd", "compress", "gzip", "deflate"]
                .iter()
                .any(|it| name.contains(it)) =>
            {
                return Ok(None);
            }
            _ => {
                return Err(ClientError::protocol(format!(
                    "the response has the `Content-Encoding` `{}`; have the server or its proxy use gzip, or none",
                    excerpt(&name)
                )));
            }
        };
        Ok(Some(Self(Box::new(coding))))
    }

    /// What the next `chunk` stands for.
    ///
    /// # Errors
    /// If it is damaged, or stands for more than `limit` bytes.
    pub fn decode(&mut self, mut chunk: &[u8], limit: usize) -> Result<Vec<u8>, ClientError> {
        while !chunk.is_empty() {
            let taken = self.step(chunk).map_err(|cause| {
                ClientError::protocol(format!("the response's compressed body is damaged: {cause}"))
            })?;
            if self.output().len() > limit {
                return Err(ClientError::protocol(format!(
                    "the response is longer than its limit of {limit} bytes, once decompressed"
                )));
            }
            // What follows the end of the compressed data means nothing.
            chunk = if taken == 0 { &[] } else { &chunk[taken..] };
        }
        Ok(std::mem::take(self.output()))
    }

    /// Takes little at a time, since a byte can stand for a thousand.
    fn step(&mut self, chunk: &[u8]) -> io::Result<usize> {
        let decoder: &mut dyn Write = match &mut *self.0 {
            Coding::Gzip(decoder) => decoder,
            Coding::Deflate(decoder) => decoder,
        };
        let taken = decoder.write(&chunk[..chunk.len().min(1024)])?;
        decoder.flush().map(|()| taken)
    }

    fn output(&mut self) -> &mut Vec<u8> {
        match &mut *self.0 {
            Coding::Gzip(decoder) => decoder.get_mut(),
            Coding::Deflate(decoder) => decoder.get_mut(),
        }
    }
}
