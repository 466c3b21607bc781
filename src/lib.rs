//! x
pub mod cursor;
mod settings;
pub mod storage;
mod telemetry;
mod text;
