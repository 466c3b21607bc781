//! Runs the `console` blocks of a page of the manual in one shell, and compares what they print.

use std::fs;

use crate::program::{Ended, Site, in_repository, path_with_program};

const BETWEEN_COMMANDS: &str = "\u{1e}";

/// Each command with the output that the page shows for it.
fn commands_in(page: &str) -> Vec<(String, String)> {
    let mut commands = Vec::<(String, String)>::new();
    for block in page.split("```console\n").skip(1) {
        for line in block.lines().take_while(|line| *line != "```") {
            match (line.strip_prefix("$ "), commands.last_mut()) {
                (Some(command), _) => commands.push((command.into(), String::new())),
                (None, Some((command, _))) if command.ends_with('\\') => *command += &format!("\n{line}"),
                (None, Some((_, output))) => *output += &format!("{line}\n"),
                (None, None) => panic!("output before any command: {line}"),
            }
        }
    }
    commands
}

/// In a folder that has the repository's examples.
pub async fn follow(page: &str) -> Site {
    let commands = commands_in(&fs::read_to_string(in_repository(page)).unwrap().replace('\r', ""));
    assert!(!commands.is_empty(), "{page} shows no command");
    // The pauses are for file systems whose clock is too coarse to tell two markers apart.
    let script = commands.iter().map(|(command, _)| format!("{command}\nprintf '{BETWEEN_COMMANDS}'\nsleep 0.05\n"));
    // A terminal gets no log lines either.
    let site = Site::without_settings()
        .env("PATH", path_with_program())
        .env("RUST_LOG", "error")
        .env("EXAMPLES", in_repository("examples").display());
    let script = format!("cp -r \"$EXAMPLES\" examples\n{}", String::from_iter(script));
    let ended = Ended::of(site.command_of("sh").args(["-c", &script]).spawn().unwrap()).await;
    let printed = Vec::from_iter(ended.out.split(BETWEEN_COMMANDS));
    assert_eq!((printed.len(), &*ended.log), (commands.len() + 1, ""), "{ended:?}");
    for ((command, shown), printed) in commands.iter().zip(printed) {
        assert_eq!(printed.trim_end(), shown.trim_end(), "{page}: {command}");
    }
    site
}
