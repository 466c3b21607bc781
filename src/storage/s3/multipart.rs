//! Gathers blocks of any size into the equal parts of a multipart upload.
//!
//! Only this process knows an upload. Another that tries to go on with it is told that it is gone, and starts again.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use hyper::Method;
use parking_lot::Mutex;
use tokio::time::Instant;
use uuid::Uuid;

use super::faults::Refusal;
use super::{S3, replies};
use crate::storage::{Attempt, Blocks, ETag, Fault, Kind, PutOptions, Version};

/// This is the least that S3 takes. Its 10,000 parts then hold 48 GiB.
const PART_BYTES: usize = 5 << 20;
/// An upload that nobody has touched for so long was given up.
const ABANDONED_AFTER: Duration = Duration::from_secs(600);

type Shared = Arc<tokio::sync::Mutex<Upload>>;

/// Each has the time at which it was last used.
#[derive(Default)]
pub struct Uploads(Mutex<HashMap<Uuid, (Instant, Shared)>>);

#[derive(Default)]
struct Upload {
    /// The store gives it before the first part.
    id: Option<String>,
    parts: Vec<ETag>,
    unsent: BytesMut,
    /// It counts the parts and what is unsent.
    size: u64,
}

impl Uploads {
    fn of(&self, blocks: &Blocks) -> Attempt<Shared> {
        let mut all = self.0.lock();
        all.retain(|_, (used, _)| used.elapsed() < ABANDONED_AFTER);
        let known = all.remove(&blocks.upload).map(|(_, upload)| upload);
        let upload = known.or_else(|| (blocks.size == 0).then(Shared::default));
        let upload = upload.ok_or_else(|| Fault::new(Kind::NotFound, "the upload is gone"))?;
        all.insert(blocks.upload, (Instant::now(), Arc::clone(&upload)));
        Ok(upload)
    }
}

impl S3 {
    pub(super) async fn add_to_upload(
        &self,
        name: &str,
        blocks: &Blocks,
        data: &[u8],
        options: &PutOptions,
    ) -> Attempt<()> {
        let mut upload = self.uploads.of(blocks)?.lock_owned().await;
        // A retry brings the same block again.
        if upload.size == blocks.size {
            upload.unsent.extend_from_slice(data);
            upload.size += data.len() as u64;
        }
        while upload.unsent.len() >= PART_BYTES {
            self.send_part(name, &mut upload, options).await?;
        }
        Ok(())
    }

    async fn send_part(&self, name: &str, upload: &mut Upload, options: &PutOptions) -> Attempt<()> {
        let id = match &upload.id {
            Some(id) => id,
            None => {
                let request =
                    self.request(Method::POST, name).with_query([("uploads", "")]).with_headers_of(options)?;
                let (_, xml) = self.bucket.exchange(request).await?;
                upload.id.insert(replies::text_in(&xml, "UploadId").ok_or_else(|| replies::malformed("UploadId"))?)
            }
        };
        let (length, number) = (upload.unsent.len().min(PART_BYTES), (upload.parts.len() + 1).to_string());
        let request = self.request(Method::PUT, name).with_query([("partNumber", &*number), ("uploadId", id)]);
        let (head, _) =
            self.bucket.exchange(request.with_checked_body(Bytes::copy_from_slice(&upload.unsent[..length]))).await?;
        upload.parts.push(replies::etag(&head.headers)?);
        let _ = upload.unsent.split_to(length);
        Ok(())
    }

    pub(super) async fn complete_upload(&self, name: &str, blocks: &Blocks, options: &PutOptions) -> Attempt<Version> {
        let mut upload = self.uploads.of(blocks)?.lock_owned().await;
        let completed = match upload.id.clone() {
            None => self.put_whole(name, Bytes::copy_from_slice(&upload.unsent), options).await,
            Some(id) => self.join_parts(name, &id, &mut upload, options).await,
        };
        // After a fault that may pass, or an expired fence, the caller tries again.
        if completed.as_ref().is_err_and(|fault| fault.is_transient() || fault.kind == Kind::ConditionFailed) {
            return completed;
        }
        self.uploads.0.lock().remove(&blocks.upload);
        if let Some(id) = upload.id.as_deref().filter(|_| completed.is_err()) {
            let _ = self.bucket.exchange(self.request(Method::DELETE, name).with_query([("uploadId", id)])).await;
        }
        completed
    }

    async fn join_parts(&self, name: &str, id: &str, upload: &mut Upload, options: &PutOptions) -> Attempt<Version> {
        if !upload.unsent.is_empty() {
            self.send_part(name, upload, options).await?;
        }
        let part = |(etag, number): (&ETag, u32)| {
            format!("<Part><PartNumber>{number}</PartNumber><ETag>\"{}\"</ETag></Part>", etag.as_str())
        };
        let parts = String::from_iter(upload.parts.iter().zip(1..).map(part));
        let request = || self.request(Method::POST, name).with_query([("uploadId", id)]).when(&options.condition);
        let (body, sent) = (format!("<CompleteMultipartUpload>{parts}</CompleteMultipartUpload>"), Instant::now());
        let (head, xml) = self.bucket.exchange(request()?.with_body(body.into())).await?;
        match replies::text_in(&xml, "ETag") {
            Some(etag) => replies::version_of_write(ETag::new(&etag), &head.headers, sent.elapsed()),
            // S3 says 200 before it knows the outcome.
            None => Err(Refusal::of(&head, &xml).explain(&request()?)),
        }
    }
}
