//! Finds the endpoint and the region as AWS's own tools do, and keeps what all buckets share.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use reqsign_aws_core::SharedConfig;
use reqsign_core::{Context, Env, OsEnv};
use tokio::sync::OnceCell;
use url::Url;

use super::S3;
use super::bucket::Bucket;
use super::credentials::{self, SignIn};
use crate::storage::{Attempt, BucketFolder, Fault, Kind, is_loopback};

/// S3 says in its reply if a bucket is in another region, and other stores take this one for any.
const DEFAULT_REGION: &str = "us-east-1";

pub struct Service {
    context: Context,
    settings: OnceCell<Settings>,
    pub(super) sign_in: SignIn,
    buckets: Mutex<BTreeMap<String, Weak<Bucket>>>,
}

pub struct Settings {
    /// `None` stands for AWS's own, which depends on the region.
    endpoint: Option<Url>,
    pub region: String,
}

impl Default for Service {
    fn default() -> Self {
        Self::new(OsEnv)
    }
}

impl Service {
    pub fn new(environment: impl Env) -> Self {
        let context = credentials::context(environment);
        Self { sign_in: SignIn::new(context.clone()), context, settings: OnceCell::new(), buckets: Mutex::default() }
    }

    pub fn open(self: &Arc<Self>, BucketFolder { bucket: name, prefix }: &BucketFolder) -> S3 {
        let mut buckets = self.buckets.lock();
        let known = buckets.get(name).and_then(Weak::upgrade);
        let bucket = known.unwrap_or_else(|| Arc::new(Bucket::new(Arc::clone(self), name.clone())));
        buckets.insert(name.clone(), Arc::downgrade(&bucket));
        S3 { bucket, prefix: prefix.clone(), uploads: Default::default() }
    }

    #[cfg(feature = "cli")]
    pub fn way_signed_in(&self) -> Option<String> {
        self.sign_in.way_used().map(str::to_owned)
    }

    pub(super) async fn settings(&self) -> Attempt<&Settings> {
        self.settings.get_or_try_init(|| Settings::load(&self.context)).await
    }
}

impl Settings {
    async fn load(context: &Context) -> Attempt<Self> {
        let refuse = |why: &str| Fault::new(Kind::Refused, why);
        // The parser's own message may repeat a line of the file.
        let profile = SharedConfig::new()
            .load(context)
            .await
            .map_err(|_| refuse("AWS's config or credentials file cannot be read"))?;
        let variable = |name| context.env_var(name).filter(|it| !it.is_empty());
        let is_ignored =
            variable("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS").is_some_and(|it| it.eq_ignore_ascii_case("true"));
        let text = variable("AWS_ENDPOINT_URL_S3").or(profile.endpoint_url().map(str::to_owned));
        let endpoint = text.filter(|it| !it.is_empty() && !is_ignored).map(|it| Url::parse(&it)).transpose();
        let endpoint = endpoint.map_err(|_| refuse("AWS_ENDPOINT_URL is not a URL"))?;
        if endpoint.as_ref().is_some_and(|url| url.scheme() != "https" && !(url.scheme() == "http" && is_loopback(url)))
        {
            return Err(refuse("AWS_ENDPOINT_URL must use https; plain http is for loopback addresses only"));
        }
        let region = profile.region().filter(|it| !it.is_empty()).unwrap_or(DEFAULT_REGION);
        if !is_region(region) {
            return Err(refuse("AWS_REGION is not the name of a region"));
        }
        Ok(Self { endpoint, region: region.to_owned() })
    }

    /// Other stores, such as R2, publish a bucket at hosts of their own.
    pub fn is_aws_or_local(&self) -> bool {
        let is_aws = |host: &str| host.ends_with(".amazonaws.com") || host.ends_with(".amazonaws.com.cn");
        self.endpoint.as_ref().is_none_or(|url| is_loopback(url) || url.host_str().is_some_and(is_aws))
    }

    /// What the URLs of a bucket's objects start with. It has no slash at its end.
    pub fn url_of(&self, bucket: &str, region: &str) -> String {
        let domain = if region.starts_with("cn-") { "amazonaws.com.cn" } else { "amazonaws.com" };
        // AWS's certificate covers one label before its own host.
        let is_label = bucket.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
        match &self.endpoint {
            Some(url) => format!("{}/{bucket}", crate::text::redacted(url).trim_end_matches('/')),
            None if is_label => format!("https://{bucket}.s3.{region}.{domain}"),
            None => format!("https://s3.{region}.{domain}/{bucket}"),
        }
    }
}

/// A region becomes part of a host's name.
pub fn is_region(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'))
}
