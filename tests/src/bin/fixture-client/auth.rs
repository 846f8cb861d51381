//! OAuth, set up as each of the conformance suite's scenarios expects.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpStream,
    path::Path,
};

use mcp_engine::{
    BoxError,
    client::{HttpTarget, OAuth},
    oauth::{Credentials, IdentityProvider, OAuthConfig, PrivateKey, SignIn},
};
use mcp_engine_sign_in::FileCredentialStore;
use serde_json::Value;
use url::{Position, Url};

/// Nothing listens there: the browser stops at the redirect.
const REDIRECT_URI: &str = "http://127.0.0.1:3000/callback";
const DOCUMENT: &str = "https://conformance-test.local/client-metadata.json";

pub(crate) fn authorize(
    target: HttpTarget,
    scenario: &str,
    context: &Value,
) -> Result<HttpTarget, BoxError> {
    let field = |name: &str| context[name].as_str().ok_or(format!("the context has no {name}"));
    let secret =
        || Ok::<_, String>(Credentials::secret(field("client_id")?, field("client_secret")?));
    let user = OAuthConfig::authorization_code("fixture-client", REDIRECT_URI);
    let config = match scenario.strip_prefix("auth/") {
        None => return Ok(target),
        // Only here: another scenario would try to fetch the document.
        Some("basic-cimd") => user.metadata_document(DOCUMENT),
        Some("pre-registration") => user.credentials(secret()?),
        Some("client-credentials-basic") => OAuthConfig::client_credentials(secret()?),
        Some("client-credentials-jwt") => {
            let key = PrivateKey::from_pem(field("private_key_pem")?)?;
            OAuthConfig::client_credentials(Credentials::signed(field("client_id")?, key))
        }
        Some("enterprise-managed-authorization") => {
            let id_token = field("idp_id_token")?.to_owned();
            let provider = IdentityProvider::new(
                field("idp_token_endpoint")?,
                Credentials::public(field("idp_client_id")?),
                move || Ok(id_token.clone()),
            );
            OAuthConfig::enterprise(secret()?, provider)
        }
        Some("wif-jwt-bearer") => {
            let jwt = field("valid_jwt")?.to_owned();
            OAuthConfig::workload(move |_| Ok(jwt.clone()))
        }
        Some(_) => user,
    };
    Ok(target.authorizer(OAuth::new(config).browser(browse)))
}

/// Uses what another program's sign-in has stored. With no browser, it cannot hide a lost grant.
pub(crate) fn stay_signed_in(target: HttpTarget, file: &Path) -> Result<HttpTarget, BoxError> {
    let config = OAuthConfig::authorization_code("fixture-client", REDIRECT_URI);
    Ok(target.authorizer(OAuth::new(config).store(FileCredentialStore::open(file)?)))
}

/// The suite's sign-in page redirects at once.
fn browse(sign_in: SignIn) -> Result<String, BoxError> {
    let url = Url::parse(sign_in.url())?;
    let mut stream = TcpStream::connect(&*url.socket_addrs(|| None)?)?;
    let (path, host) = (&url[Position::BeforePath..], url.authority());
    stream.write_all(format!("GET {path} HTTP/1.0\r\nHost: {host}\r\n\r\n").as_bytes())?;
    for line in BufReader::new(stream).lines() {
        if let Some((name, value)) = line?.split_once(':')
            && name.eq_ignore_ascii_case("location")
        {
            return Ok(value.trim().to_owned());
        }
    }
    Err("the sign-in page did not redirect".into())
}
