//! Put Blob, the one request that each report costs. It bypasses the SDK's pipeline and transport to save CPU time.

use std::sync::Arc;
use std::time::SystemTime;

use azure_core::auth::TokenCredential;
use azure_core::error::{Error, ErrorKind};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use hmac::{Hmac, Mac};
use hyper::header::{self, HeaderMap, HeaderName, HeaderValue};
use hyper::{Method, Request};
use sha2::Sha256;
use url::{Url, form_urlencoded};

use super::faults::ErrorStatus;
use super::identity::Tokens;
use super::{headers, replies};
use crate::http::Pool;
use crate::storage::{Attempt, Fault, Kind, PutOptions, Secret, Version};
use crate::text::root_cause;

/// The version that the SDK's requests name.
const SERVICE_VERSION: &str = "2022-11-02";
const TOKEN_SCOPE: &str = "https://storage.azure.com/.default";
/// The standard headers that a Shared Key signature covers, in its order.
static SIGNED: [HeaderName; 11] = [
    header::CONTENT_ENCODING,
    header::CONTENT_LANGUAGE,
    header::CONTENT_LENGTH,
    HeaderName::from_static("content-md5"),
    header::CONTENT_TYPE,
    header::DATE,
    header::IF_MODIFIED_SINCE,
    header::IF_MATCH,
    header::IF_NONE_MATCH,
    header::IF_UNMODIFIED_SINCE,
    header::RANGE,
];

pub enum Authorization {
    Key {
        account: String,
        key: Hmac<Sha256>,
    },
    /// Encoded as a query.
    Sas(String),
    Token(Arc<Tokens>),
}

impl Authorization {
    pub fn key(account: &str, key: &Secret) -> Attempt<Self> {
        let key = BASE64_STANDARD.decode(key.expose()).ok().and_then(|key| Hmac::new_from_slice(&key).ok());
        let key = key.ok_or_else(|| Fault::new(Kind::Refused, "the account key is malformed"))?;
        Ok(Self::Key { account: account.to_owned(), key })
    }

    /// Encoded anew, as the SDK does for the other requests, since people paste it either way.
    pub fn sas(sas: &Secret) -> Self {
        let fields = form_urlencoded::parse(sas.expose().as_bytes());
        Self::Sas(form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish())
    }
}

pub struct PutBlob {
    pub pool: Arc<Pool>,
    pub authorization: Authorization,
    pub container: Url,
}

impl PutBlob {
    /// `path` is the blob's whole name in the container.
    pub async fn send(&self, path: &str, options: &PutOptions, body: Bytes) -> azure_core::Result<Version> {
        let mut url = self.container.clone();
        url.path_segments_mut().map_err(|()| unfit("container"))?.extend(path.split('/'));
        let mut headers = headers::of_put(options).map_err(|fault| Error::new(ErrorKind::DataConversion, fault))?;
        headers.insert(header::CONTENT_LENGTH, body.len().into());
        headers.insert(const { HeaderName::from_static("x-ms-blob-type") }, HeaderValue::from_static("BlockBlob"));
        headers.insert(const { HeaderName::from_static("x-ms-date") }, headers::date(SystemTime::now()));
        headers.insert(const { HeaderName::from_static("x-ms-version") }, HeaderValue::from_static(SERVICE_VERSION));

        let authorization = match &self.authorization {
            Authorization::Key { account, key } => Some(shared_key(account, key.clone(), url.path(), &headers)),
            Authorization::Token(tokens) => {
                Some(format!("Bearer {}", tokens.get_token(&[TOKEN_SCOPE]).await?.token.secret()))
            }
            Authorization::Sas(_) => None,
        };
        if let Some(authorization) = authorization {
            headers.insert(header::AUTHORIZATION, authorization.try_into().map_err(|_| unfit("credential"))?);
        }
        let target = match &self.authorization {
            Authorization::Sas(query) => [url.path(), "?", query].concat(),
            _ => url.path().to_owned(),
        };
        let mut request = Request::new(body);
        *request.method_mut() = Method::PUT;
        *request.uri_mut() = target.try_into().map_err(|_| unfit("name"))?;
        *request.headers_mut() = headers;

        let reply = self.pool.send(request).await;
        let reply =
            reply.map_err(|error| Error::new(ErrorKind::Io, Fault::new(Kind::Unanswered, root_cause(&*error))))?;
        if !reply.status.is_success() {
            return Err(Error::new(ErrorKind::Other, ErrorStatus::new(reply.status, &reply.headers)));
        }
        replies::version_of_write(&reply.headers).map_err(|fault| Error::new(ErrorKind::DataConversion, fault))
    }
}

fn unfit(what: &str) -> Error {
    Error::new(ErrorKind::DataConversion, Fault::new(Kind::Refused, format!("the {what} does not fit in a request")))
}

fn shared_key(account: &str, mut key: Hmac<Sha256>, path: &str, headers: &HeaderMap) -> String {
    key.update(b"PUT\n");
    for name in &SIGNED {
        // A length of zero is signed as if there were none.
        key.update(headers.get(name).filter(|value| *value != "0").map_or(b"", HeaderValue::as_bytes));
        key.update(b"\n");
    }
    let mut own = Vec::from_iter(headers.iter().filter(|(name, _)| name.as_str().starts_with("x-ms-")));
    own.sort_unstable_by_key(|(name, _)| name.as_str());
    for (name, value) in own {
        [name.as_str().as_bytes(), b":", value.as_bytes(), b"\n"].into_iter().for_each(|bytes| key.update(bytes));
    }
    ["/", account, path].into_iter().for_each(|text| key.update(text.as_bytes()));
    ["SharedKey ", account, ":", &BASE64_STANDARD.encode(key.finalize().into_bytes())].concat()
}
