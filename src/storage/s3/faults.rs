//! Turns a store's refusals into faults that say what to do.

use hyper::http::response::Parts;
use hyper::{Method, StatusCode};

use super::replies;
use super::request::Request;
use crate::storage::{Condition, Fault, Kind, Time};
use crate::text::root_cause;

/// A reply other than success. Only its code is ever shown, as the rest may repeat a signature.
pub struct Refusal {
    status: StatusCode,
    code: String,
    message: String,
    now: Option<Time>,
    /// Where the bucket is, if the reply says so.
    pub region: Option<String>,
}

pub fn broken(error: &(dyn std::error::Error + 'static)) -> Fault {
    Fault::new(Kind::Unanswered, root_cause(error))
}

impl Refusal {
    pub fn of(head: &Parts, xml: &[u8]) -> Self {
        let code = replies::text_in(xml, "Code").filter(|it| it.len() < 64 && it.chars().all(char::is_alphanumeric));
        let region = replies::header(&head.headers, "x-amz-bucket-region").map(str::to_owned);
        Self {
            status: head.status,
            code: code.or(head.status.canonical_reason().map(str::to_owned)).unwrap_or_default(),
            message: replies::text_in(xml, "Message").unwrap_or_default(),
            now: replies::now(&head.headers).ok(),
            region: region.or_else(|| replies::text_in(xml, "Region")),
        }
    }

    /// A refused `HEAD` has no code.
    pub fn may_be_about_the_region(&self) -> bool {
        let codes = ["Bad Request", "AuthorizationQueryParametersError", "IllegalLocationConstraintException"];
        self.status.is_redirection() || codes.contains(&&*self.code)
    }

    pub fn is_about_expired_credentials(&self) -> bool {
        matches!(&*self.code, "ExpiredToken" | "TokenRefreshRequired")
    }

    /// Stores say this in different ways, and one of them is also how they deny a permission.
    fn is_about_the_fence(&self, condition: &Condition) -> bool {
        let Condition::Fence(expiry) = condition else { return false };
        let is_late = self.message.to_lowercase().contains("expired") || self.now >= Some(*expiry);
        self.code == "ExpiredRequest" || (self.code == "AccessDenied" && is_late)
    }

    fn kind(&self, Request { method, condition, .. }: &Request) -> Kind {
        match (self.status.as_u16(), &*self.code) {
            _ if self.is_about_expired_credentials() => Kind::Busy,
            _ if self.is_about_the_fence(condition) => Kind::ConditionFailed,
            (_, "NoSuchBucket") => Kind::Refused,
            (404, "NoSuchKey") if method == Method::PUT && matches!(condition, Condition::Is(_)) => {
                Kind::ConditionFailed
            }
            (404, _) => Kind::NotFound,
            (412, _) if *condition == Condition::Absent => Kind::AlreadyExists,
            (412 | 416, _) => Kind::ConditionFailed,
            (429 | 503, _) | (_, "SlowDown" | "ConditionalRequestConflict" | "OperationAborted" | "BadDigest") => {
                Kind::Busy
            }
            (408 | 499 | 500 | 502 | 504 | 520..=524, _) | (_, "RequestTimeout" | "InternalError") => Kind::Unanswered,
            (409, _) | (_, "KeyTooLongError" | "InvalidObjectName" | "InvalidURI" | "EntityTooLarge") => {
                Kind::BlobRefused
            }
            _ => Kind::Refused,
        }
    }

    fn advice(&self, request: &Request) -> Option<String> {
        let advice = match &*self.code {
            "NoSuchBucket" => "check the bucket's name and AWS_ENDPOINT_URL, or create it; the job never does",
            "InvalidAccessKeyId" | "InvalidToken" | "Unauthorized" => {
                "the store does not know these credentials; check them and AWS_ENDPOINT_URL"
            }
            "SignatureDoesNotMatch" => "check the secret access key",
            "RequestTimeTooSkewed" => "set this machine's clock",
            "ExpiredToken" | "TokenRefreshRequired" => {
                "the credentials have expired; give the job a role or a profile, which it can renew"
            }
            "SlowDown" => "lower MaxWritesPerSecond",
            "NotImplemented" if request.condition != Condition::None => "the store has no conditional writes",
            _ if self.status.is_redirection() => "check AWS_REGION and AWS_ENDPOINT_URL",
            _ if self.status == StatusCode::FORBIDDEN && self.kind(request) == Kind::Refused => {
                return Some(format!("check the credentials, which need {}", permissions_for(request)));
            }
            _ => return None,
        };
        Some(advice.to_owned())
    }

    pub fn explain(&self, request: &Request) -> Fault {
        let (status, advice) = (self.status.as_u16(), self.advice(request).map(|advice| format!("; {advice}")));
        let detail = format!("HTTP {status} {}{}", self.code, advice.unwrap_or_default());
        Fault { kind: self.kind(request), detail, status: Some(status) }
    }
}

fn permissions_for(request: &Request) -> &'static str {
    match request.method {
        Method::GET if request.key.is_empty() => "s3:ListBucket",
        // Without the right to list, S3 does not say that an object is missing.
        Method::GET | Method::HEAD => "s3:GetObject and s3:ListBucket",
        Method::DELETE => "s3:DeleteObject",
        _ if matches!(request.condition, Condition::Is(_)) => "s3:PutObject and s3:GetObject",
        _ => "s3:PutObject",
    }
}
