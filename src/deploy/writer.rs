//! One write for each report, at the pace that the destination allows.

use std::time::Duration;

use bytes::Bytes;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::destination::{Destination, ReportHeaders};
use crate::mapping::Shaping;
use crate::snapshot::NamedRow;
use crate::storage::{self, Fence, RefusedBlobs};

/// After one write has failed, the others get this long, so that the checkpoint can count them.
const DRAIN: Duration = Duration::from_secs(2);

pub struct ReportWriter<'a> {
    pub destination: &'a Destination,
    pub shaping: &'a Shaping,
    pub headers: ReportHeaders<'a>,
    pub fence: Option<&'a Fence>,
    /// This is told each row's number as soon as its report is stored, so one hung write holds nothing back.
    pub on_stored: &'a (dyn Fn(u32) + Sync),
}

impl ReportWriter<'_> {
    /// Returns once every report is stored or refused. On `halt` it reads no further, and awaits the writes in flight.
    pub async fn write_all<E: From<storage::Error> + Send>(
        &self,
        rows: impl Stream<Item = Result<NamedRow, E>> + Send,
        halt: &CancellationToken,
    ) -> Result<RefusedBlobs, E> {
        // Batches that shared the limiter would end together, and leave it idle while the next ones are claimed.
        // So each waits for its turn, with its first row at hand. Compressing needs all cores, and takes no turns.
        let rows = stream::try_unfold((rows.boxed(), None), |(mut rows, mut turn)| async move {
            let Some(row) = rows.try_next().await? else { return Ok(None) };
            if turn.is_none() && !self.shaping.gzip {
                turn = Some(self.destination.writes.turn().await);
            }
            Ok::<_, E>(Some((row, (rows, turn))))
        });
        // The next row is read only once this one is admitted: that is all the back-pressure there is.
        let admitted = rows.and_then(|NamedRow { number, name, json }| async move {
            let body = Bytes::from(self.shaping.body_of(json).into_owned());
            let admission = self.destination.writes.admit(body.len()).await;
            Ok(async move {
                let written = self.destination.write(&name, body, self.headers, admission, self.fence).await;
                Ok::<_, E>(written.map(|_| (self.on_stored)(number)))
            })
        });
        let (halt, mut refused) = (halt.child_token(), RefusedBlobs::default());
        let mut writes = admitted.take_until(halt.cancelled()).try_buffer_unordered(usize::MAX).boxed();
        while let Some(written) = writes.next().await {
            if let Err(error) = written.and_then(|written| Ok(written.or_else(|error| refused.absorb(error))?)) {
                halt.cancel();
                let _ = timeout(DRAIN, writes.count()).await;
                return Err(error);
            }
        }
        Ok(refused)
    }
}
