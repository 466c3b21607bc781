//! Finds out whether the source's data is ready, and which files it is made of.
//!
//! `listing` shows a folder, `folder` sorts its files into parts and the rest, and `readiness` says whether the parts are
//! complete. The result is a `survey`. The other files know the traces of particular writers.

pub mod databricks;
pub mod delta_log;
pub mod folder;
pub mod listing;
pub mod logged;
mod newest;
pub mod readiness;
pub mod survey;
