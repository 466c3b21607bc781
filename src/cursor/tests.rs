use std::sync::Arc;
use std::time::Duration;

use axum::response::IntoResponse;
use chrono::{DateTime, Utc};
use proptest::prelude::*;
use tokio::sync::Barrier;

use super::*;
use crate::storage::{PutOptions, Storage};
use crate::testing::mock::{Mock, refused};

const DOCUMENT: &str = r#"{"value":"2024-01-02T03:04:05Z"}"#;

fn time(text: &str) -> Timestamp {
    text.parse().unwrap()
}

fn decode(text: &str) -> Result<Timestamp, Error> {
    document::decode(text.as_bytes(), "here")
}

fn cursor_at(mock: &Mock) -> HttpReadCursor {
    HttpReadCursor::new(format!("{}/cursor.json?code=s3cr3t", mock.url).parse().unwrap())
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn every_timestamp_survives_its_document(seconds in -62_135_596_800..=253_402_300_799_i64, nanos in 0..1_000_000_000_u32) {
        let timestamp = Timestamp::try_from(DateTime::from_timestamp(seconds, nanos).unwrap()).unwrap();
        let text = String::from_utf8(document::encode(&timestamp, None).unwrap()).unwrap();
        prop_assert_eq!(text.len(), r#"{"value":"2024-01-02T03:04:05.1234567+00:00"}"#.len());
        prop_assert_eq!(DateTime::<Utc>::from(decode(&text).unwrap()), DateTime::from_timestamp(seconds, nanos / 100 * 100).unwrap());
    }

    #[test]
    fn whatever_is_read_can_be_written_and_read_again(text in "[0-9]{4}-[01][0-9]-[0-3][0-9]([T ][0-2][0-9]:[0-6][0-9]:[0-6][0-9](\\.[0-9]{0,11})?(Z|[+-][0-2][0-9]:[03]0)?)?é?") {
        if let Ok(timestamp) = text.parse::<Timestamp>() {
            prop_assert_eq!(timestamp.to_string().parse(), Ok(timestamp));
        }
    }
}

#[test]
fn the_ends_are_those_of_dot_net() {
    assert_eq!(Timestamp::MIN.to_string(), "0001-01-01T00:00:00.0000000+00:00");
    assert_eq!(Timestamp::MAX.to_string(), "9999-12-31T23:59:59.9999999+00:00");
    assert_eq!(time("9999-12-31T23:59:59.999999999Z"), Timestamp::MAX);
    for outside in ["0001-01-01T00:30:00+01:00", "9999-12-31T23:30:00-01:00", "0000-06-01", "24-01-02"] {
        assert!(outside.parse::<Timestamp>().is_err(), "{outside}");
    }
}

#[test]
fn a_document_is_an_object_with_a_time_under_value() {
    let lenient = "\u{feff}{\r\n \"other\": {\"value\": 1}, \"value\": \"2024-01-02 04:04:05+01:00\"\r\n}\r\n";
    assert_eq!(decode(lenient).unwrap(), decode(DOCUMENT).unwrap());
    for text in ["", "{}", r#"["2024-01-02"]"#, r#"{"Value":"2024-01-02"}"#, r#"{"value":null}"#, r#"{"value":"soon"}"#]
    {
        assert!(matches!(decode(text), Err(Error::Invalid { .. })), "{text}");
    }
}

#[test]
fn a_window_leaves_out_its_front_and_takes_in_its_back() {
    assert_eq!([1, 2, 3, 4].map(|position| Window::new(1, 3).contains(&position)), [false, true, true, false]);
    assert_eq!([2, 3, 4].map(|front| Window::new(front, 3).is_empty()), [false, true, true]);
}

#[tokio::test]
async fn a_damaged_durable_cursor_is_an_error_and_not_its_default() {
    let storage = Storage::memory();
    let cursor = DurableCursor::new(storage.clone(), "cursor.json", time("2000-01-01"));
    assert_eq!(cursor.load().await.unwrap(), time("2000-01-01"));
    storage.put("cursor.json", "", &PutOptions::default()).await.unwrap();
    assert!(cursor.load().await.unwrap_err().to_string().contains("cursor.json"));
}

/// Loads only while its partner is loading too.
struct Partner(Arc<Barrier>, u8);

#[async_trait::async_trait]
impl ReadCursor for Partner {
    type Value = u8;

    async fn load(&self) -> Result<u8, Error> {
        self.0.wait().await;
        Ok(self.1)
    }
}

#[tokio::test(start_paused = true)]
async fn an_aggregate_loads_its_members_at_once() {
    let both = Arc::new(Barrier::new(2));
    let aggregate = AggregateCursor::new(Partner(Arc::clone(&both), 9)).and(Partner(both, 4));
    assert_eq!(tokio::time::timeout(Duration::from_secs(1), aggregate.load()).await.unwrap().unwrap(), 4);
}

#[tokio::test]
async fn a_missing_http_cursor_fails_its_aggregate_at_once_and_keeps_its_key_secret() {
    let mock = Mock::start(|_| refused(404, "BlobNotFound")).await;
    let error = AggregateCursor::new(MemoryCursor::max()).and(cursor_at(&mock)).load().await.unwrap_err();
    let text = format!("{error} {error:?} {:?}", cursor_at(&mock));
    assert!(text.contains("/cursor.json: HTTP 404") && !text.contains("s3cr3t"), "{text}");
    assert_eq!(mock.asked().len(), 1);
}

#[tokio::test]
async fn an_http_cursor_outlasts_a_stall_and_a_busy_server() {
    let mock = Mock::start(|asked| match asked.number {
        0 => None,
        1 => refused(503, "ServerBusy"),
        _ => Some(DOCUMENT.into_response()),
    })
    .await;
    let loaded = cursor_at(&mock).with_timeout(Duration::from_millis(500)).load().await;
    assert_eq!(loaded.unwrap(), time("2024-01-02T03:04:05"));
}

#[tokio::test]
async fn an_http_cursor_keeps_to_its_retries_and_its_size() {
    let busy = Mock::start(|_| refused(500, "InternalError")).await;
    assert!(cursor_at(&busy).with_retries(1).load().await.is_err());
    assert_eq!(busy.asked().len(), 2);

    let mock = Mock::start(|_| Some(DOCUMENT.into_response())).await;
    assert!(cursor_at(&mock).with_max_bytes(DOCUMENT.len()).load().await.is_ok());
    assert!(cursor_at(&mock).with_max_bytes(DOCUMENT.len() - 1).load().await.is_err());
}

#[tokio::test]
async fn an_http_cursor_uses_the_callers_client() {
    let mock = Mock::start(|_| Some(DOCUMENT.into_response())).await;
    let client = reqwest::Client::builder().no_proxy().user_agent("theirs").build().unwrap();
    cursor_at(&mock).with_client(client).load().await.unwrap();
    assert_eq!(mock.asked()[0].header("user-agent"), Some("theirs"));
}
