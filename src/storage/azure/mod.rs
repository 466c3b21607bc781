//! Azure Blob Storage. The storage SDK is used in this folder and nowhere else.
//!
//! Writes use the SDK's operations, but for `put_blob`. Reads use only its signing, because its models insist on
//! properties that the service may omit, trim spaces from names, and cannot fetch an empty blob.

mod clients;
mod faults;
mod headers;
mod identity;
mod put_blob;
mod replies;
#[cfg(test)]
mod tests;
mod token_client;
mod transport;

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use azure_core::headers::Headers;
use azure_core::{Context, CustomHeaders, Method, Pipeline, Response};
use azure_storage::clients::{ServiceType, finalize_request};
use azure_storage_blobs::prelude::{BlobBlockType, BlobClient, BlockList, ContainerClient, PublicAccess as Level};
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use url::Url;

pub use self::clients::Clients;
use self::faults::{ErrorStatus, PUBLIC_ACCESS_FORBIDDEN};
use self::put_blob::PutBlob;
use self::transport::Transport;
use super::{
    Attempt, Backend, Blob, Blocks, Capabilities, Condition, Content, CopySource, Copying, Download, ETag, Exposure,
    Fault, Kind, Marker, Metadata, Page, PublicAccess, PutOptions, Query, Version,
};
use crate::storage::{BlobFolder, Credential};

/// A static website serves it to anyone, whatever its access level.
const WEBSITE_CONTAINER: &str = "$web";

/// Who may read a container that we create.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    Private,
    /// Anyone who knows a blob's name.
    Public,
}

pub struct Azure {
    folder: BlobFolder,
    access: Access,
    container: ContainerClient,
    pipeline: Pipeline,
    transport: Arc<Transport>,
    put_blob: PutBlob,
}

impl Azure {
    fn blob(&self, name: &str) -> BlobClient {
        self.container.blob_client(format!("{}{name}", self.folder.prefix))
    }

    fn read_fault(&self, error: azure_core::Error) -> Fault {
        faults::explain(error, &self.folder.account.credential, "Storage Blob Data Reader")
    }

    fn write_fault(&self, error: azure_core::Error) -> Fault {
        faults::explain(error, &self.folder.account.credential, "Storage Blob Data Contributor")
    }

    async fn fetch(&self, method: Method, url: azure_core::Result<Url>, headers: Headers) -> Attempt<Response> {
        let send = async {
            let mut context = Context::new();
            context.insert(ServiceType::Blob);
            self.pipeline.send(&context, &mut finalize_request(url?, method, headers, None)?).await
        };
        send.await.map_err(|error| self.read_fault(error))
    }

    /// Runs a write, and again after creating the container if that was missing.
    async fn write<T, F>(&self, write: impl Fn() -> F) -> Attempt<T>
    where
        F: Future<Output = azure_core::Result<T>>,
    {
        match write().await.map_err(|error| self.write_fault(error)) {
            Err(fault) if fault.kind == Kind::NoContainer => {
                Box::pin(self.create_container()).await?;
                write().await.map_err(|error| self.write_fault(error))
            }
            result => result,
        }
    }

    async fn create_container(&self) -> Attempt<()> {
        let create = |access| self.container.create().public_access(access).into_future();
        let mut created = create(match self.access {
            Access::Private => Level::None,
            Access::Public => Level::Blob,
        })
        .await;
        if created.as_ref().err().and_then(ErrorStatus::of).is_some_and(|it| it.code == PUBLIC_ACCESS_FORBIDDEN) {
            created = create(Level::None).await;
            if created.is_ok() {
                let name = &self.folder.container;
                tracing::warn!("the account forbids anonymous access, so the new container {name} is private");
            }
        }
        match created.map_err(|error| self.write_fault(error)) {
            Err(fault) if fault.kind != Kind::AlreadyExists => {
                Err(Fault { detail: format!("its container is missing and cannot be created: {fault}"), ..fault })
            }
            _ => Ok(()),
        }
    }

    async fn commit_blocks(&self, name: &str, blocks: &Blocks, options: &PutOptions) -> Attempt<Version> {
        let ids = (0..blocks.count).map(|index| BlobBlockType::new_latest(block_id(blocks, index)));
        let (list, headers) = (BlockList { blocks: ids.collect() }, headers::for_sdk(&headers::of_put(options)?));
        let put = || self.blob(name).put_block_list(list.clone()).context(with(headers.clone())).into_future();
        self.write(put).await.map(|reply| version(&reply.etag, reply.last_modified))
    }

    async fn copy(&self, name: &str, source: &CopySource, options: &PutOptions) -> Attempt<Version> {
        let url = self.copy_url(source)?;
        let mut headers = headers::for_sdk(&headers::of_metadata(&options.metadata, &options.condition)?);
        headers.insert("x-ms-source-if-match", headers::quoted(&source.pin));
        let copy = || self.blob(name).copy(url.clone()).context(with(headers.clone())).into_future();
        self.write(copy).await.map(|reply| version(&reply.etag, reply.last_modified))
    }

    /// A URL from which our service can read the source by our own credential, or [`Kind::CannotCopy`].
    fn copy_url(&self, source: &CopySource) -> Attempt<Url> {
        let cannot = || Fault::new(Kind::CannotCopy, "the service has no way to read the source");
        let account = &self.folder.account;
        // The copy would show its source's URL to every reader, and a SAS with it.
        if source.folder.account != *account || matches!(account.credential, Credential::Sas(_)) {
            return Err(cannot());
        }
        let mut url = Url::parse(&account.endpoint).map_err(|_| cannot())?;
        let path = format!("{}/{}{}", source.folder.container, source.folder.prefix, source.name);
        url.path_segments_mut().map_err(|()| cannot())?.pop_if_empty().extend(path.split('/'));
        Ok(url)
    }
}

#[async_trait]
impl Backend for Azure {
    fn address(&self, name: &str) -> String {
        let BlobFolder { account, container, prefix } = &self.folder;
        format!("{}/{container}/{prefix}{name}", account.endpoint)
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities::of_blobs(&self.folder.prefix)
    }

    fn copying(&self) -> Option<&dyn Copying> {
        Some(self)
    }

    fn public_access(&self) -> Option<&dyn PublicAccess> {
        Some(self)
    }

    async fn list(&self, query: &Query, from: Option<&Marker>) -> Attempt<Page> {
        let prefix = format!("{}{}", self.folder.prefix, query.prefix);
        let parameters = [
            Some(("restype", "container")),
            Some(("comp", "list")),
            Some(("include", if query.reports.is_some() { "metadata" } else { "copy,metadata" })),
            (!prefix.is_empty()).then_some(("prefix", prefix.as_str())),
            (!query.deep).then_some(("delimiter", "/")),
            from.map(|marker| ("marker", marker.token.as_str())),
        ];
        let url = self.container.url().map(|mut url| {
            url.query_pairs_mut().extend_pairs(parameters.into_iter().flatten());
            // Form encoding spells a space `+`, which a server need not read back as one.
            url.set_query(url.query().map(|query| query.replace('+', "%20")).as_deref());
            url
        });
        let (_, headers, body) = self.fetch(Method::Get, url, Headers::new()).await?.deconstruct();
        let xml = body.collect().await.map_err(|error| self.read_fault(error))?;
        Ok(replies::page(&xml, &self.folder.prefix, replies::now(&headers)?)?.filtered_for(query))
    }

    async fn stat(&self, name: &str) -> Attempt<Blob> {
        let reply = self.fetch(Method::Head, self.blob(name).url(), Headers::new()).await?;
        replies::blob(name, reply.headers())
    }

    async fn read(&self, name: &str, range: Option<Range<u64>>, pin: Option<&ETag>) -> Attempt<Download> {
        let mut headers =
            headers::for_sdk(&headers::of_condition(&pin.cloned().map(Condition::Is).unwrap_or_default())?);
        if let Some(range) = range {
            headers.insert("x-ms-range", format!("bytes={}-{}", range.start, range.end - 1));
        }
        let (_, headers, body) = self.fetch(Method::Get, self.blob(name).url(), headers).await?.deconstruct();
        Ok(Download {
            version: replies::version(&headers)?,
            now: replies::now(&headers)?,
            body: body.map_err(|error| Fault::new(Kind::Unanswered, error)).boxed(),
        })
    }

    async fn put(&self, name: &str, content: &Content, options: &PutOptions) -> Attempt<Version> {
        // The rare cases are boxed, or their size would be allocated for each report too.
        match content {
            Content::Bytes(body) => {
                let path = [&self.folder.prefix, name].concat();
                self.write(|| self.put_blob.send(&path, options, body.clone())).await
            }
            Content::Blocks(blocks) => Box::pin(self.commit_blocks(name, blocks, options)).await,
            Content::CopyOf(source) => Box::pin(self.copy(name, source, options)).await,
        }
    }

    async fn put_block(&self, name: &str, blocks: &Blocks, data: Bytes, _: &PutOptions) -> Attempt<()> {
        let put = || self.blob(name).put_block(block_id(blocks, blocks.count), data.clone()).into_future();
        self.write(put).await.map(drop)
    }

    async fn delete(&self, name: &str, condition: &Condition) -> Attempt<()> {
        let headers = headers::for_sdk(&headers::of_condition(condition)?);
        let reply = self.blob(name).delete().context(with(headers)).await;
        reply.map(drop).map_err(|error| self.write_fault(error))
    }
}

#[async_trait]
impl Copying for Azure {
    async fn set_metadata(&self, name: &str, metadata: &Metadata, pin: &ETag) -> Attempt<()> {
        let headers = headers::for_sdk(&headers::of_metadata(metadata, &Condition::Is(pin.clone()))?);
        let reply = self.blob(name).set_metadata().context(with(headers)).await;
        reply.map(drop).map_err(|error| self.write_fault(error))
    }

    fn copy_source(&self, name: &str, pin: &ETag) -> Option<CopySource> {
        Some(CopySource { folder: self.folder.clone(), name: name.to_owned(), pin: pin.clone() })
    }
}

#[async_trait]
impl PublicAccess for Azure {
    async fn exposure(&self, name: &str) -> Attempt<Exposure> {
        let url = self.blob(name).url().map_err(|error| self.read_fault(error))?;
        let is_answered = async |method| {
            let mut request = reqwest::Request::new(method, url.clone());
            for (name, value) in [("origin", "https://example.org"), ("access-control-request-method", "GET")] {
                request.headers_mut().insert(name, reqwest::header::HeaderValue::from_static(value));
            }
            match self.transport.send(request).await {
                Ok(_) => Ok(true),
                Err(error) => Some(self.read_fault(error)).filter(Fault::is_transient).map_or(Ok(false), Err),
            }
        };
        let properties = self.fetch(Method::Head, Ok(url.clone()), Headers::new()).await?;
        Ok(Exposure {
            is_public: is_answered(reqwest::Method::HEAD).await?,
            allows_any_origin: is_answered(reqwest::Method::OPTIONS).await?,
            is_versioned: properties.headers().iter().any(|(name, _)| name.as_str() == "x-ms-version-id"),
        })
    }

    async fn answers_anonymous_reads(&self, _known: &str) -> Attempt<bool> {
        if self.folder.container == WEBSITE_CONTAINER {
            return Ok(true);
        }
        let url = self.blob("anonymous-read-probe").url().map_err(|error| self.read_fault(error))?;
        match self.transport.send(reqwest::Request::new(reqwest::Method::HEAD, url)).await {
            Ok(_) => Ok(true),
            // Only a public container tells a stranger that it is the blob that is missing.
            Err(error) if ErrorStatus::of(&error).is_some_and(|it| it.code == "BlobNotFound") => Ok(true),
            Err(error) => Some(self.read_fault(error)).filter(Fault::is_transient).map_or(Ok(false), Err),
        }
    }
}

fn version(etag: &str, modified: time::OffsetDateTime) -> Version {
    Version { etag: ETag::new(etag), modified: std::time::SystemTime::from(modified).into() }
}

/// Each upload has ids of its own, so two writers' blocks cannot mix.
fn block_id(blocks: &Blocks, index: u32) -> String {
    format!("{}{index:010}", blocks.upload.simple())
}

/// The SDK's operations lack setters for some headers, so all go in by this one door.
fn with(headers: Headers) -> Context {
    let mut context = Context::new();
    context.insert(CustomHeaders::from(headers));
    context
}
