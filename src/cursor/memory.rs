use async_trait::async_trait;
use parking_lot::Mutex;

use super::{Error, ReadCursor, ReadWriteCursor, Timestamp};

/// A cursor that is only a value in memory: a fixed bound, or a stand-in for tests.
#[derive(Debug)]
pub struct MemoryCursor<T = Timestamp>(Mutex<T>);

impl<T> MemoryCursor<T> {
    /// A cursor at `value`.
    pub fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }
}

impl MemoryCursor {
    /// A front for a job that starts from the beginning.
    pub fn min() -> Self {
        Self::new(Timestamp::MIN)
    }

    /// A back for a job that depends on no other.
    pub fn max() -> Self {
        Self::new(Timestamp::MAX)
    }
}

#[async_trait]
impl<T: Clone + Send> ReadCursor for MemoryCursor<T> {
    type Value = T;

    async fn load(&self) -> Result<T, Error> {
        Ok(self.0.lock().clone())
    }
}

#[async_trait]
impl<T: Clone + Send> ReadWriteCursor for MemoryCursor<T> {
    async fn save(&self, value: T) -> Result<(), Error> {
        *self.0.lock() = value;
        Ok(())
    }
}
