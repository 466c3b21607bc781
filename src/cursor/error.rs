use crate::storage;

/// A cursor could not be loaded or saved. The message names it, and holds no secret.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Its storage failed.
    #[error(transparent)]
    Storage(#[from] storage::Error),

    /// Its server did not deliver it.
    #[error("cannot load the cursor {address}: {problem}")]
    #[non_exhaustive]
    Unavailable {
        /// The URL, without its query.
        address: String,
        /// What happened, with the HTTP status if there was one.
        problem: String,
    },

    /// What is there is not a cursor.
    #[error("{address} is not a valid cursor: {problem}")]
    #[non_exhaustive]
    Invalid {
        /// The URL or path.
        address: String,
        /// What is wrong with the document.
        problem: String,
    },

    /// A cursor that is implemented outside this crate has failed.
    #[error(transparent)]
    Other(#[from] Box<dyn std::error::Error + Send + Sync>),
}
