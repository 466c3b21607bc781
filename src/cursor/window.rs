use super::{Error, ReadCursor, Timestamp};

/// The positions that a job may handle now: `(front, back]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Window<T = Timestamp> {
    /// The job's own cursor. This position is already done.
    pub front: T,
    /// How far its inputs have come. This position is ready.
    pub back: T,
}

impl<T: Ord> Window<T> {
    /// The window between two positions.
    pub fn new(front: T, back: T) -> Self {
        Self { front, back }
    }

    /// Loads both ends at once.
    ///
    /// # Errors
    /// If either cursor cannot be loaded.
    pub async fn load(
        front: &(impl ReadCursor<Value = T> + ?Sized),
        back: &(impl ReadCursor<Value = T> + ?Sized),
    ) -> Result<Self, Error> {
        let (front, back) = futures::try_join!(front.load(), back.load())?;
        Ok(Self { front, back })
    }

    /// Whether `position` is after the front and not after the back.
    pub fn contains(&self, position: &T) -> bool {
        self.front < *position && *position <= self.back
    }

    /// Whether there is nothing to do.
    pub fn is_empty(&self) -> bool {
        self.back <= self.front
    }
}
