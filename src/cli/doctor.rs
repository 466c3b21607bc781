//! `doctor`.

use super::arguments::{JobFlags, Printing};
use super::output::{Exit, exit_code};
use crate::settings::Settings;
use crate::setup::doctor;
use crate::storage::Connector;

pub async fn doctor(flags: &JobFlags, notifies: bool, format: Printing) -> Exit {
    let diagnosis = doctor::doctor(&Settings::read(&flags.values()?)?, &Connector::default(), notifies).await?;
    format.print(&diagnosis)?;
    Ok(exit_code(diagnosis.holds()))
}
