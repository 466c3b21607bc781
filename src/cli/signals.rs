//! SIGTERM and Ctrl-C ask work to wind down, and it gets a few seconds to do so.

use std::io;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

/// After this we go anyway. That is as safe as being killed, and costs the next run a wait for our claims.
const PATIENCE: Duration = Duration::from_secs(5);

/// From now on a signal cancels the token, instead of ending the process.
pub fn listen() -> io::Result<CancellationToken> {
    #[cfg(unix)]
    let (mut interrupt, mut terminate) = {
        use tokio::signal::unix::{SignalKind, signal};
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?)
    };
    #[cfg(windows)]
    let (mut interrupt, mut terminate) = (tokio::signal::windows::ctrl_c()?, tokio::signal::windows::ctrl_shutdown()?);

    let stop = CancellationToken::new();
    let trigger = stop.clone();
    tokio::spawn(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
        tracing::info!("stopping");
        trigger.cancel();
    });
    Ok(stop)
}

/// `None` if `work` has not ended soon after `stop`.
pub async fn wind_down<T>(stop: &CancellationToken, work: impl Future<Output = T>) -> Option<T> {
    let overdue = async {
        stop.cancelled().await;
        tokio::time::sleep(PATIENCE).await;
    };
    tokio::select! {
        result = work => Some(result),
        () = overdue => None,
    }
}
