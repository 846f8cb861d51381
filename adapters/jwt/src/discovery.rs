//! Fetches an issuer's metadata, and from there its key set. It keeps nothing and knows no clock.

use std::{future::poll_fn, io};

use bytes::Bytes;
use http::{Request, StatusCode, header};
use mcp_engine::transport::Fetch;
use serde::{Deserialize, de::DeserializeOwned};
use url::Url;

use crate::{
    error::{DocumentError, Fault, Problem},
    issuer::{Issuer, is_same_identifier},
    keys::KeySet,
};

const MAX_DOCUMENT_BYTES: usize = 512 * 1024;

pub(crate) struct Discovery {
    pub(crate) issuer: Issuer,
    pub(crate) fetch: Box<dyn Fetch>,
}

#[derive(Deserialize)]
struct Metadata {
    issuer: String,
    jwks_uri: String,
}

impl Discovery {
    /// The metadata is read each time, so that a key set which has moved is followed.
    pub(crate) async fn fetch_keys(&self) -> Result<KeySet, Fault> {
        let url = String::from(self.find_key_set().await?);
        self.get(&url).await.map_err(|problem| Fault::KeySet(DocumentError { url, problem }))
    }

    async fn find_key_set(&self) -> Result<Url, Fault> {
        let mut errors = Vec::new();
        for url in self.issuer.metadata_urls() {
            match self.read_metadata(&url).await {
                Ok(key_set) => return Ok(key_set),
                Err(problem) => errors.push(DocumentError { url, problem }),
            }
        }
        Err(Fault::Discovery(errors))
    }

    /// RFC 8414, section 3.3.
    async fn read_metadata(&self, url: &str) -> Result<Url, Problem> {
        let Metadata { issuer, jwks_uri } = self.get(url).await?;
        if !is_same_identifier(self.issuer.identifier(), &issuer) {
            return Err(Problem::OtherIssuer(issuer));
        }
        self.issuer.admit(&jwks_uri).ok_or(Problem::InsecureKeySet(jwks_uri))
    }

    async fn get<T: DeserializeOwned>(&self, url: &str) -> Result<T, Problem> {
        let request = Request::get(url)
            .header(header::ACCEPT, "application/json, application/jwk-set+json")
            .header(header::USER_AGENT, concat!("mcp-engine-jwt/", env!("CARGO_PKG_VERSION")))
            .body(Bytes::new())
            .map_err(io::Error::other)?;
        let response = self.fetch.fetch(request).await?;
        if response.status() != StatusCode::OK {
            return Err(Problem::Status(response.status()));
        }
        let mut body = response.into_body();
        let mut document = Vec::new();
        let mut chunk = vec![0; 8 * 1024];
        loop {
            let length = poll_fn(|cx| body.poll_read(cx, &mut chunk)).await?;
            if length == 0 {
                return Ok(serde_json::from_slice(&document)?);
            }
            if document.len() + length > MAX_DOCUMENT_BYTES {
                return Err(Problem::TooLong(MAX_DOCUMENT_BYTES));
            }
            document.extend_from_slice(&chunk[..length]);
        }
    }
}
