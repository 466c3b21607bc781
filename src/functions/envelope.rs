//! What the host sends to a function that is not plain HTTP, and what it wants back.

use axum::Json;
use axum::body::Bytes;
use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::runtime::TaskMessage;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Invocation {
    data: Map<String, Value>,
    #[serde(default)]
    metadata: Map<String, Value>,
}

impl Invocation {
    pub fn input(&self, binding: &str) -> Option<Value> {
        self.data.get(binding).cloned().map(unquoted)
    }

    pub fn metadata(&self, name: &str) -> Option<Value> {
        self.metadata.get(name).cloned().map(unquoted)
    }
}

/// The host sends text as a string that holds the text's JSON, and that text may be JSON too.
fn unquoted(mut value: Value) -> Value {
    while let Some(inner) = value.as_str().and_then(|text| serde_json::from_str(text).ok()) {
        value = inner;
    }
    value
}

impl<S: Send + Sync> FromRequest<S> for Invocation {
    type Rejection = ErrorReply;

    async fn from_request(request: Request, state: &S) -> Result<Self, ErrorReply> {
        let body = Bytes::from_request(request, state).await.map_err(|it| ErrorReply(it.status(), it.body_text()))?;
        // Serde's own message could quote the body.
        let refusal = |_| ErrorReply(StatusCode::BAD_REQUEST, "the body is not a Functions host's invocation".into());
        serde_json::from_slice(&body).map_err(refusal)
    }
}

/// A success, with the messages to queue.
#[derive(Default)]
pub struct Reply(pub Vec<TaskMessage>);

impl IntoResponse for Reply {
    fn into_response(self) -> Response {
        // An array of texts is the one form that the host queues unchanged.
        let messages: Vec<_> = self.0.iter().map(TaskMessage::encode).collect();
        Json(json!({ "Outputs": { "tickets": messages } })).into_response()
    }
}

pub struct ErrorReply(pub StatusCode, pub String);

impl ErrorReply {
    pub fn new(cause: impl ToString) -> Self {
        Self(StatusCode::INTERNAL_SERVER_ERROR, cause.to_string())
    }
}

impl IntoResponse for ErrorReply {
    fn into_response(self) -> Response {
        // The host drops a failure's body, so the log is the only place where anyone will see the cause.
        tracing::error!("{}", self.1);
        (self.0, Json(json!({ "error": self.1 }))).into_response()
    }
}
