//! Publishes a table (CSV, JSON, Parquet or Delta) as one small JSON file per key.
//!
//! Most users want the `report-fanout` command; the README shows how to run it. As a library, this crate
//! offers the [`cursor`]s with which jobs follow each other, and the [`storage`] to keep them in.
//! Without its default features it has nothing else, and far fewer dependencies.

#![forbid(unsafe_code)]
// Storage can do more than cursors ask of it.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

// The modules stand in layers: each imports only from the groups below its own.
#[cfg(feature = "cli")]
pub mod cli;
#[cfg(feature = "cli")]
mod functions;

#[cfg(feature = "cli")]
mod inspect;
#[cfg(feature = "cli")]
mod setup;

#[cfg(feature = "cli")]
mod runtime;

#[cfg(feature = "cli")]
mod settings;

#[cfg(feature = "cli")]
mod compat;

#[cfg(feature = "cli")]
mod deploy;
#[cfg(feature = "cli")]
mod release;

#[cfg(feature = "cli")]
mod snapshot;

#[cfg(feature = "cli")]
mod work;

#[cfg(feature = "cli")]
mod mapping;

#[cfg(feature = "cli")]
mod source;

pub mod cursor;
#[cfg(feature = "cli")]
mod json;
pub mod storage;

#[cfg(feature = "cli")]
mod telemetry;

mod http;
#[cfg(all(test, feature = "cli"))]
mod simulation;
#[cfg(test)]
mod testing;
mod text;

#[cfg(doctest)]
#[doc = include_str!("../docs/cursors.md")]
struct TheManualsExampleCompiles;
