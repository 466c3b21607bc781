//! The `report-fanout` command.

fn main() -> std::process::ExitCode {
    report_fanout::cli::main()
}
