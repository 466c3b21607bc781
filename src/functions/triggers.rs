//! The three functions that do the work, each within a time budget.

use std::sync::Arc;

use axum::extract::State;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::envelope::{ErrorReply, Invocation, Reply};
use super::event::{Hint, hint};
use super::{Budget, Handler};
use crate::runtime::{self, TaskMessage, Trigger, queue};

type Replied = Result<Reply, ErrorReply>;

pub async fn advance_cursor(State(handler): State<Arc<Handler>>, _: Invocation) -> Replied {
    handler.run(Trigger::Timer, handler.budget).await
}

pub async fn blob_created(State(handler): State<Arc<Handler>>, invocation: Invocation) -> Replied {
    let name = match hint(&invocation, handler.source.as_ref()) {
        Some(Hint::Blob(name)) => Some(name),
        Some(Hint::Folder) => None,
        Some(Hint::Elsewhere) => return Ok(ignored("the event is not about the source")),
        None => return Ok(ignored("the event names no blob")),
    };
    handler.run(Trigger::Event(name), handler.budget.for_event()).await
}

pub async fn fan_out_report(State(handler): State<Arc<Handler>>, invocation: Invocation) -> Replied {
    match invocation.input("message").and_then(|message| Trigger::of_message(&message.to_string())) {
        Some(trigger) => handler.run(trigger, handler.budget).await,
        None => Ok(ignored("the message is not one of ours")),
    }
}

/// A failure would only bring the same call again. If there is work, the next timer finds it.
fn ignored(why: &str) -> Reply {
    tracing::info!("ignored: {why}");
    Reply::default()
}

impl Handler {
    async fn run(self: &Arc<Self>, trigger: Trigger, budget: Budget) -> Replied {
        // A task of its own, because a caller that hangs up drops this future, and would strand the claim.
        let invocation = self.invocations.spawn(Arc::clone(self).invoke(trigger, budget).in_current_span());
        let too_late = |_| ErrorReply::new("storage or an upstream cursor did not answer within the function's time");
        let result = timeout(budget.answer_time(), invocation).await.map_err(too_late)?.map_err(ErrorReply::new)?;
        result.map(Reply).map_err(ErrorReply::new)
    }

    async fn invoke(self: Arc<Self>, trigger: Trigger, budget: Budget) -> runtime::Result<Vec<TaskMessage>> {
        let stop = self.shutdown.child_token();
        let result = tokio::select! {
            result = queue::handle(&self.job, trigger, &stop) => result,
            never = stop_after(budget, &stop) => match never {},
        };
        self.metrics.flush().await;
        result
    }
}

async fn stop_after(budget: Budget, stop: &CancellationToken) -> std::convert::Infallible {
    sleep(budget.working_time()).await;
    stop.cancel();
    std::future::pending().await
}
