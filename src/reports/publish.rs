//! The second reading of a part: one write per report.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use roaring::RoaringBitmap;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::{Checkpoint, Destination, Error, Fence, Input, Lines, Position, Result, name_of};
use crate::settings::Rules;
use crate::telemetry::Progress;

/// After one write has failed, the others get this long, so that the checkpoint can count them.
const DRAIN: Duration = Duration::from_secs(2);

pub struct Publisher<'a> {
    pub destination: &'a Destination,
    pub rules: &'a Rules,
    /// Lines to leave out, numbered through all parts.
    pub skip: &'a RoaringBitmap,
    pub lines_before: u64,
    /// Read at the start, and kept current.
    pub checkpoint: &'a Mutex<Checkpoint>,
    pub fence: Option<&'a Fence>,
    pub progress: &'a Progress,
}

struct Report {
    position: Position,
    name: String,
    body: Vec<u8>,
}

impl Publisher<'_> {
    /// Returns once every report is stored. On `halt` it reads no further, and awaits the writes in flight.
    pub async fn publish(&self, input: &Input, halt: &CancellationToken) -> Result<()> {
        let from = self.checkpoint.lock().resume_at();
        self.progress.advance(self.checkpoint.lock().lines_done());
        let lines = Lines::open(input, self.rules.max_line_bytes, from, Progress::default()).await?;

        // The next line is read only once this one is admitted: that is all the back-pressure there is.
        let admitted = stream::try_unfold(lines, |mut lines| async move {
            let Some(report) = self.next_report(&mut lines).await? else { return Ok(None) };
            let permit = self.destination.admit(report.body.len()).await;
            let write = async move {
                self.destination.write(&report.name, report.body.into(), permit, self.fence).await?;
                self.end(report.position);
                Ok(())
            };
            Ok(Some((write, lines)))
        });
        let halt = halt.child_token();
        let mut writes = admitted.take_until(halt.cancelled()).try_buffer_unordered(usize::MAX).boxed();
        while let Some(written) = writes.next().await {
            if written.is_err() {
                halt.cancel();
                let _ = timeout(DRAIN, writes.count()).await;
                return written;
            }
        }
        if halt.is_cancelled() { Err(Error::Halted) } else { Ok(()) }
    }

    async fn next_report(&self, lines: &mut Lines) -> Result<Option<Report>> {
        while let Some(line) = lines.next().await? {
            let position = line.position;
            if !self.checkpoint.lock().begin(position) {
                continue;
            }
            if !self.skip.contains((self.lines_before + position.line) as u32)
                && let Ok(Some(name)) = name_of(line.text.as_deref(), self.rules)
                && let Some(body) = line.text
            {
                return Ok(Some(Report { position, name, body }));
            }
            self.end(position);
        }
        Ok(None)
    }

    fn end(&self, position: Position) {
        self.checkpoint.lock().end(position);
        self.progress.advance(1);
    }
}
