//! What SeaweedFS cannot show, against loopback mocks.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use chrono::{TimeDelta, Utc};
use reqsign_core::StaticEnv;

use super::Service;
use crate::storage::{BucketFolder, Condition, Kind, NameRules, PutOptions, Storage, Time};
use crate::testing::mock::{Asked, Mock};

const KEYS: [(&str, &str); 2] = [("AWS_ACCESS_KEY_ID", "key"), ("AWS_SECRET_ACCESS_KEY", "hidden")];

fn service(variables: &[(&str, &str)]) -> Arc<Service> {
    let safe = [("AWS_EC2_METADATA_DISABLED", "true"), ("AWS_ENDPOINT_URL", "http://127.0.0.1:9")];
    let envs = safe.iter().chain(variables).map(|(name, value)| (name.to_string(), value.to_string())).collect();
    Arc::new(Service::new(StaticEnv { home_dir: None, envs }))
}

/// A folder of the bucket `data`, with these variables alone.
pub fn open(variables: &[(&str, &str)], path: &str) -> Storage {
    Storage::new(service(variables).open(&BucketFolder::new("data", path).unwrap()))
}

fn with_keys(mock: &Mock) -> Storage {
    open(&[KEYS[0], KEYS[1], ("AWS_ENDPOINT_URL", &mock.url)], "")
}

fn stored() -> Option<Response> {
    Some([("etag", "\"1\"")].into_response())
}

fn refused(status: u16, code: &str) -> Option<Response> {
    let xml = format!("<Error><Code>{code}</Code><Message>hidden</Message></Error>");
    Some((StatusCode::from_u16(status).unwrap(), xml).into_response())
}

async fn write(storage: &Storage, condition: Condition) -> Result<(), (Kind, String)> {
    storage.put("a", "{}", &PutOptions::when(condition)).await.map(drop).map_err(|it| (it.kind(), it.to_string()))
}

fn is_signed_with(asked: &Asked, words: &str) -> bool {
    asked.header("authorization").is_some_and(|it| it.contains(words))
}

#[tokio::test]
async fn a_fenced_request_is_signed_to_expire_with_the_claim_whatever_our_clock_says() {
    let mock = Mock::start(|_| stored()).await;
    let fence = Condition::Fence("2031-02-03T04:05:06Z".parse::<Time>().unwrap());
    write(&with_keys(&mock), fence.clone()).await.unwrap();
    with_keys(&mock).delete("a", &fence).await.unwrap();
    assert_eq!(mock.asked().len(), 2);
    assert!(
        mock.asked()
            .iter()
            .all(|it| it.uri.contains("X-Amz-Date=20310203T040406Z") && it.uri.contains("X-Amz-Expires=60&"))
    );
}

#[tokio::test]
async fn a_refusal_gives_its_code_and_the_remedy_and_nothing_else_of_the_reply() {
    let [past, coming] = [-9, 99].map(|seconds| Condition::Fence(Utc::now() + TimeDelta::seconds(seconds)));
    for (status, code, condition, kind, words) in [
        (
            403,
            "AccessDenied",
            coming.clone(),
            Kind::Refused,
            "HTTP 403 AccessDenied; check the credentials, which need s3:PutObject",
        ),
        (403, "AccessDenied", past, Kind::ConditionFailed, "403"),
        (400, "ExpiredRequest", coming, Kind::ConditionFailed, "400"),
        (403, "SignatureDoesNotMatch", Condition::None, Kind::Refused, "secret access key"),
        (404, "NoSuchBucket", Condition::None, Kind::Refused, "create it"),
        (404, "NoSuchKey", Condition::Is(Default::default()), Kind::ConditionFailed, "404"),
        (400, "KeyTooLongError", Condition::None, Kind::BlobRefused, "400"),
    ] {
        let mock = Mock::start(move |_| refused(status, code)).await;
        let (found, message) = write(&with_keys(&mock), condition).await.unwrap_err();
        assert!(found == kind && message.contains(words), "{found:?} {message}");
        assert!(!message.contains("hidden") && !message.contains("X-Amz") && mock.asked().len() == 1, "{message}");
    }
}

#[tokio::test]
async fn a_busy_store_is_asked_again() {
    let refusals = [(503, "SlowDown"), (429, "TooManyRequests"), (409, "ConditionalRequestConflict")];
    let mock = Mock::start(move |it| refusals.get(it.number).map_or_else(stored, |it| refused(it.0, it.1))).await;
    write(&with_keys(&mock), Condition::Absent).await.unwrap();
    assert_eq!(mock.asked().len(), 4);
}

#[tokio::test]
async fn a_bucket_in_another_region_is_found_without_a_location() {
    let mock = Mock::start(|asked| match &*asked.uri {
        _ if is_signed_with(asked, "/eu-west-3/") => stored(),
        "/data/" => Some((StatusCode::MOVED_PERMANENTLY, [("x-amz-bucket-region", "eu-west-3")]).into_response()),
        _ => refused(301, "PermanentRedirect"),
    })
    .await;
    let storage = with_keys(&mock);
    for _ in 0..2 {
        write(&storage, Condition::None).await.unwrap();
    }
    assert_eq!(mock.asked().len(), 4);
}

#[tokio::test]
async fn a_web_identity_is_renewed_once_the_store_calls_its_credentials_expired() {
    let issued = AtomicUsize::new(0);
    let mock = Mock::start(move |asked| match asked.uri.starts_with("/data/") {
        true if is_signed_with(asked, "=key1/") && asked.header("x-amz-security-token") == Some("t") => stored(),
        true => refused(400, "ExpiredToken"),
        false if asked.number == 0 => refused(500, "InternalFailure"),
        false => Some(format!(
            "<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials><AccessKeyId>key{}</AccessKeyId>\
             <SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken><Expiration>2099-01-01T00:00:00Z</Expiration>\
             </Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>",
            issued.fetch_add(1, Ordering::Relaxed)
        ).into_response()),
    })
    .await;
    let token = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&token, "a-token").unwrap();
    let role = ("AWS_ROLE_ARN", "arn:aws:iam::123456789012:role/job");
    let variables =
        [role, ("AWS_WEB_IDENTITY_TOKEN_FILE", token.path().to_str().unwrap()), ("AWS_ENDPOINT_URL", &mock.url)];
    write(&open(&variables, ""), Condition::None).await.unwrap();
    assert_eq!(mock.asked().len(), 5);
}

#[tokio::test]
async fn a_profile_gives_the_keys_the_region_and_the_endpoint() {
    let (mock, config) = (Mock::start(|_| stored()).await, tempfile::NamedTempFile::new().unwrap());
    let text = format!(
        "[profile shop]\nregion=auto\nendpoint_url={}\naws_access_key_id=own\naws_secret_access_key=s\n",
        mock.url
    );
    std::fs::write(&config, text).unwrap();
    let variables = [
        ("AWS_PROFILE", "shop"),
        ("AWS_CONFIG_FILE", config.path().to_str().unwrap()),
        ("AWS_EC2_METADATA_DISABLED", "true"),
    ];
    let envs = variables.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
    let service = Arc::new(Service::new(StaticEnv { home_dir: None, envs }));
    assert_eq!(service.settings().await.unwrap().url_of("data", "auto"), format!("{}/data", mock.url));
    write(&Storage::new(service.open(&BucketFolder::new("data", "").unwrap())), Condition::None).await.unwrap();
    assert!(is_signed_with(&mock.asked()[0], "=own/") && is_signed_with(&mock.asked()[0], "/auto/s3/"));
}

#[tokio::test]
async fn the_metadata_service_is_not_asked_when_it_is_disabled() {
    let mock = Mock::start(|_| refused(404, "NotFound")).await;
    for (is_disabled, is_asked) in [("true", false), ("false", true)] {
        let variables = [("AWS_EC2_METADATA_SERVICE_ENDPOINT", &*mock.url), ("AWS_EC2_METADATA_DISABLED", is_disabled)];
        assert!(write(&open(&variables, ""), Condition::None).await.unwrap_err().1.contains("no AWS credentials"));
        assert_eq!(!mock.asked().is_empty(), is_asked);
    }
}

/// None of these settings is used for a request.
#[tokio::test]
async fn the_endpoint_decides_the_address_and_whether_a_public_bucket_would_show() {
    for (endpoint, bucket, url, would_show) in [
        ("", "shop", "https://shop.s3.eu-west-3.amazonaws.com", true),
        ("", "shop.org", "https://s3.eu-west-3.amazonaws.com/shop.org", true),
        ("https://r2.example/", "shop", "https://r2.example/shop", false),
    ] {
        let service = service(&[("AWS_ENDPOINT_URL", endpoint)]);
        let settings = service.settings().await.unwrap();
        assert_eq!((&*settings.url_of(bucket, "eu-west-3"), settings.is_aws_or_local()), (url, would_show));
    }
    let plain = service(&[("AWS_ENDPOINT_URL", "http://r2.example")]);
    assert!(plain.settings().await.is_err_and(|fault| fault.detail.contains("https")));
}

#[test]
fn the_limit_of_a_key_counts_bytes() {
    let rules = NameRules::Keys { path_bytes: 4 };
    assert!(rules.check(&"é".repeat(510)).is_ok() && rules.check(&"é".repeat(511)).is_err());
}
