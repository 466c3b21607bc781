use std::fmt;

use async_trait::async_trait;
use futures::future::{try_join, try_join_all};

use super::{Error, ReadCursor, Timestamp};

/// The least of several cursors, loaded in parallel. If one fails to load, so does this.
///
/// ```
/// use report_fanout::cursor::{AggregateCursor, MemoryCursor, ReadCursor};
///
/// # #[tokio::main] async fn main() -> Result<(), report_fanout::cursor::Error> {
/// let slowest = AggregateCursor::new(MemoryCursor::new(7)).and(MemoryCursor::new(3));
/// assert_eq!(slowest.load().await?, 3);
/// # Ok(()) }
/// ```
pub struct AggregateCursor<T = Timestamp> {
    first: Box<dyn ReadCursor<Value = T>>,
    rest: Vec<Box<dyn ReadCursor<Value = T>>>,
}

impl<T> AggregateCursor<T> {
    /// Starts with one cursor, so that an aggregate is never empty.
    pub fn new(first: impl ReadCursor<Value = T> + 'static) -> Self {
        Self { first: Box::new(first), rest: Vec::new() }
    }

    /// Adds another.
    #[must_use]
    pub fn and(mut self, cursor: impl ReadCursor<Value = T> + 'static) -> Self {
        self.rest.push(Box::new(cursor));
        self
    }
}

#[async_trait]
impl<T: Ord + Send> ReadCursor for AggregateCursor<T> {
    type Value = T;

    async fn load(&self) -> Result<T, Error> {
        let rest = try_join_all(self.rest.iter().map(|cursor| cursor.load()));
        let (first, rest) = try_join(self.first.load(), rest).await?;
        Ok(rest.into_iter().fold(first, T::min))
    }
}

impl<T> fmt::Debug for AggregateCursor<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AggregateCursor").field("cursors", &(1 + self.rest.len())).finish()
    }
}
