//! Cursors: how far a job has come, in a form that the next job can read.
//!
//! A job keeps its own cursor, the *front*, and reads those of the jobs it depends on. The least of
//! these is the *back*. It handles what lies in the [`Window`] `(front, back]`, and saves its cursor
//! only afterwards. So a crash repeats work but never skips any, and no job overtakes its inputs.
//!
//! ```
//! use report_fanout::cursor::*;
//! use report_fanout::storage::Storage;
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let front = DurableCursor::new(Storage::memory(), "cursor.json", Timestamp::MIN);
//! let back = AggregateCursor::new(MemoryCursor::new("2024-03-01".parse()?)).and(MemoryCursor::max());
//!
//! let window = Window::load(&front, &back).await?;
//! for batch in ["2024-02-01", "2024-03-01", "2024-04-01"] {
//!     let time: Timestamp = batch.parse()?;
//!     if window.contains(&time) {
//!         // Handle the batch, and then:
//!         front.save(time).await?;
//!     }
//! }
//! assert_eq!(front.load().await?.to_string(), "2024-03-01T00:00:00.0000000+00:00");
//! # Ok(()) }
//! ```
//!
//! The stored document, `{"value":"2024-01-02T03:04:05.1234567+00:00"}`, is the one that
//! `NuGet.Services.Cursor` reads and writes, so Rust and .NET jobs can follow each other.

mod aggregate;
pub(crate) mod document;
mod durable;
mod error;
mod http;
mod memory;
#[cfg(test)]
mod tests;
mod timestamp;
#[cfg(feature = "cli")]
mod url;
mod window;

#[cfg(feature = "cli")]
pub(crate) use self::url::CursorUrl;
pub use aggregate::AggregateCursor;
pub use durable::DurableCursor;
pub use error::Error;
pub use http::HttpReadCursor;
pub use memory::MemoryCursor;
pub use timestamp::{InvalidTimestamp, Timestamp};
pub use window::Window;

/// A position that can be read. Implement it with [`async_trait`](macro@async_trait::async_trait).
#[async_trait::async_trait]
pub trait ReadCursor: Send + Sync {
    /// The position: usually a [`Timestamp`].
    type Value;

    /// Reads the current position. A cursor that cannot be read is an error, never a guess.
    async fn load(&self) -> Result<Self::Value, Error>;
}

/// A position that can also be moved.
#[async_trait::async_trait]
pub trait ReadWriteCursor: ReadCursor {
    /// Moves the cursor to `value`, forward or backward.
    async fn save(&self, value: Self::Value) -> Result<(), Error>;
}
