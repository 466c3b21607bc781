//! One request to a bucket, and its signature.

use std::time::{Duration, SystemTime};

use aws_credential_types::Credentials;
use aws_sigv4::http_request::{
    PayloadChecksumKind, PercentEncodingMode, SignableBody, SignableRequest, SignatureLocation, SigningSettings,
    UriPathNormalizationMode, sign,
};
use aws_sigv4::sign::v4::SigningParams;
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use hyper::header::{self, HeaderName};
use hyper::{HeaderMap, Method};
use md5::{Digest, Md5};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::storage::{Attempt, Condition, Fault, Kind, PutOptions};

const IN_QUERY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const IN_PATH: &AsciiSet = &IN_QUERY.remove(b'/');
/// A fenced request is dated this long before its expiry, so that no local clock counts.
const SIGNED_FOR: Duration = Duration::from_secs(60);

pub struct Request {
    pub method: Method,
    /// It is empty in a request about the bucket itself.
    pub key: String,
    query: String,
    headers: HeaderMap,
    body: Bytes,
    pub condition: Condition,
    pub is_anonymous: bool,
}

fn unfit(what: &str) -> Fault {
    Fault::new(Kind::Refused, format!("{what} does not fit in a request"))
}

impl Request {
    pub fn new(method: Method, key: String) -> Self {
        let (query, headers, body, condition) = Default::default();
        Self { method, key, query, headers, body, condition, is_anonymous: false }
    }

    pub fn anonymous(self) -> Self {
        Self { is_anonymous: true, ..self }
    }

    pub fn with_query<'a>(mut self, parameters: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        for (name, value) in parameters {
            let separator = if self.query.is_empty() { '?' } else { '&' };
            self.query += &format!("{separator}{name}={}", utf8_percent_encode(value, IN_QUERY));
        }
        self
    }

    pub fn with_header(mut self, name: HeaderName, value: &str) -> Attempt<Self> {
        let value = value.try_into().map_err(|_| unfit(name.as_str()))?;
        self.headers.insert(name, value);
        Ok(self)
    }

    pub fn with_body(self, body: Bytes) -> Self {
        Self { body, ..self }
    }

    /// MD5 is the one checksum that all stores take.
    pub fn with_checked_body(mut self, body: Bytes) -> Self {
        let md5 = BASE64_STANDARD.encode(Md5::digest(&body)).try_into();
        self.headers.extend(md5.map(|md5| (const { HeaderName::from_static("content-md5") }, md5)));
        self.with_body(body)
    }

    pub fn with_headers_of(mut self, options: &PutOptions) -> Attempt<Self> {
        let standard = [
            (header::CONTENT_TYPE, Some(options.content_type.unwrap_or("application/octet-stream"))),
            (header::CACHE_CONTROL, options.cache_control.as_deref()),
            (header::CONTENT_ENCODING, options.gzip_encoded.then_some("gzip")),
        ];
        for (name, value) in standard.into_iter().filter_map(|(name, value)| Some((name, value?))) {
            self = self.with_header(name, value)?;
        }
        for (name, value) in &options.metadata {
            self = self.with_header(format!("x-amz-meta-{name}").try_into().map_err(|_| unfit(name))?, value)?;
        }
        Ok(self)
    }

    pub fn when(mut self, condition: &Condition) -> Attempt<Self> {
        self.condition = condition.clone();
        match condition {
            Condition::Absent => self.with_header(header::IF_NONE_MATCH, "*"),
            Condition::Is(etag) => self.with_header(header::IF_MATCH, &format!("\"{}\"", etag.as_str())),
            Condition::None | Condition::Fence(_) => Ok(self),
        }
    }

    /// Takes the headers and the body. `base` is the bucket's URL, and `signer` the credentials with their region.
    pub fn build(&mut self, base: &str, signer: Option<(Credentials, &str)>) -> Attempt<hyper::Request<Bytes>> {
        let mut url = String::with_capacity(base.len() + self.key.len() + self.query.len() + 1);
        url.extend([base, "/"].into_iter().chain(utf8_percent_encode(&self.key, IN_PATH)).chain([&*self.query]));
        let mut request = hyper::Request::new(std::mem::take(&mut self.body));
        (*request.method_mut(), *request.headers_mut()) = (self.method.clone(), std::mem::take(&mut self.headers));
        *request.uri_mut() = url.parse().map_err(|_| unfit("the name"))?;
        if let Some((credentials, region)) = signer {
            self.sign(&mut request, &url, credentials, region).ok_or_else(|| unfit("the signature"))?;
        }
        if matches!(self.method, Method::PUT | Method::POST) {
            let length = request.body().len();
            request.headers_mut().insert(header::CONTENT_LENGTH, length.into());
        }
        Ok(request)
    }

    fn sign(
        &self,
        request: &mut hyper::Request<Bytes>,
        url: &str,
        credentials: Credentials,
        region: &str,
    ) -> Option<()> {
        let (mut settings, mut time) = (SigningSettings::default(), SystemTime::now());
        settings.percent_encoding_mode = PercentEncodingMode::Single;
        settings.uri_path_normalization_mode = UriPathNormalizationMode::Disabled;
        if let Condition::Fence(expiry) = self.condition {
            (settings.signature_location, settings.expires_in) = (SignatureLocation::QueryParams, Some(SIGNED_FOR));
            time = SystemTime::from(expiry) - SIGNED_FOR;
        } else {
            settings.payload_checksum_kind = PayloadChecksumKind::XAmzSha256;
        }
        let identity = credentials.into();
        let parameters =
            SigningParams::builder().identity(&identity).region(region).name("s3").time(time).settings(settings);
        // Gateways change what a client accepts.
        let headers = request.headers().iter().filter(|(name, _)| **name != header::ACCEPT_ENCODING);
        let headers = headers.filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)));
        let signable = SignableRequest::new(self.method.as_str(), url, headers, SignableBody::UnsignedPayload).ok()?;
        let (instructions, _) = sign(signable, &parameters.build().ok()?.into()).ok()?.into_parts();
        // The library panics on a value that is not fit for a header.
        let is_fit = instructions.headers().all(|(_, value)| header::HeaderValue::from_str(value).is_ok());
        is_fit.then(|| instructions.apply_to_request_http1x(request))
    }
}
