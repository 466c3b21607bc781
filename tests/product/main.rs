//! The built program, used as people and the Functions host use it.

#[path = "../support/azurite.rs"]
mod azurite;
mod browser;
mod container;
mod destination;
#[path = "../support/mock.rs"]
#[expect(dead_code, reason = "shared with the unit tests")]
mod mock;
mod old_blobs;
mod old_folders;
mod program;
#[path = "../support/relay.rs"]
mod relay;
mod saved;
#[cfg(feature = "s3")]
#[path = "../support/seaweed.rs"]
mod seaweed;
mod secure;
#[cfg(unix)]
mod transcript;
mod web_source;
mod workbooks;
mod wrong_values;

mod adoption;
mod blob_migration;
mod blobs;
#[cfg(feature = "s3")]
mod buckets;
mod changed_settings;
mod changes;
mod commands;
mod control;
mod copies;
mod csv;
mod damage;
mod defaults;
#[cfg(feature = "delta")]
mod delta;
mod diff;
mod doctor;
mod emptied;
mod endpoints;
mod explain;
mod field_guard;
mod folders;
mod format_2;
mod format_3;
mod formats;
mod generations;
mod guards;
mod hiding;
mod identity;
mod init;
#[cfg(target_os = "linux")]
mod killed_folder_migration;
mod killed_migration;
mod layouts;
mod leases;
mod limits;
mod listing;
mod metrics;
mod migration;
mod mistakes;
mod names;
mod notices;
mod open_api;
mod others_files;
mod ownership;
mod package;
mod page;
#[cfg(target_os = "linux")]
mod pages_recipe;
mod pieces;
mod places;
mod privacy;
mod pruning;
#[cfg(unix)]
mod recipes;
mod review;
mod rollback;
mod same_reports;
#[cfg(unix)]
mod shapes;
mod signals;
mod sources;
mod status;
#[cfg(feature = "parquet")]
mod tables;
mod times;
#[cfg(target_os = "linux")]
mod tls;
mod tutorial;
mod workers;
#[cfg(target_os = "linux")]
mod workload_identity;
