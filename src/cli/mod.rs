//! The command line. Exit 0 is success, 1 a failure or a state that needs a person, and 2 a wrong setting.

mod arguments;
mod changes;
mod completions;
mod control;
mod cursor;
mod doctor;
mod init;
mod inspect;
mod output;
mod run;
mod serve;
mod signals;
mod split;

use std::process::ExitCode;

use self::arguments::Command;
use self::output::{Exit, Failure};
use crate::telemetry::logs::{self, Audience};

/// Runs the command that the process's arguments name. Call it once, from `main`.
pub fn main() -> ExitCode {
    let command = match arguments::parse() {
        Ok(command) => command,
        Err(code) => return code,
    };
    logs::start(if matches!(command, Command::Serve { .. }) { Audience::FunctionsHost } else { Audience::Person });
    let exit = tokio::runtime::Runtime::new().map_err(Failure::from).and_then(|runtime| {
        let exit = runtime.block_on(dispatch(command));
        // A read of standard input, or of a hung disk, cannot be cancelled.
        runtime.shutdown_background();
        exit
    });
    exit.unwrap_or_else(Failure::report)
}

async fn dispatch(command: Command) -> Exit {
    match command {
        Command::Init(options) => init::init(&options).await,
        Command::Doctor { notify, format, settings } => doctor::doctor(&settings, notify, format).await,
        Command::Run(options) => run::run(&options).await,
        Command::Split(options) => split::split(&options).await,
        Command::Cursor(command) => cursor::cursor(command).await,
        Command::Status { check, max_age, format, settings } => {
            inspect::status(&settings, check, max_age, format).await
        }
        Command::Verify { repair: false, format, settings } => inspect::verify(&settings, format).await,
        Command::Verify { repair: true, format, settings } => control::repair(&settings, format).await,
        Command::Changes { format, settings } => changes::changes(&settings, format).await,
        Command::Diff { report, format, settings } => inspect::diff(&settings, report.as_deref(), format).await,
        Command::Explain { report, format, settings } => inspect::explain(&settings, &report, format).await,
        Command::Pause { reason, settings } => control::pause(&settings, reason.as_deref()).await,
        Command::Resume { settings } => control::resume(&settings).await,
        Command::Rollback { to, dry_run, force, format, settings } => {
            format.conclude(control::roll_back(&settings, to, dry_run, force).await)
        }
        Command::Withdraw { reports, undo, format, settings } => {
            format.conclude(control::withdraw(&settings, &reports, undo).await)
        }
        Command::Approve { number, settings } => control::approve(&settings, number).await,
        Command::Serve { settings } => serve::serve(&settings).await,
        Command::Completions { shell } => completions::completions(shell),
        Command::Package { out, binary } => serve::package(&out, binary),
    }
}
