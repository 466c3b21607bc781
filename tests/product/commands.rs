//! `split`, `cursor`, `status`, and what every command does with wrong settings.

use std::fs;

use crate::program::{Ended, Site, lines};

#[tokio::test]
async fn a_wrong_setting_is_exit_2_with_its_name_before_anything_is_written() {
    let site = Site::new().set("Prune", "perhaps").set("Prnue", true);
    site.deliver(&[&lines(["a"])]);
    for command in ["run", "run --every 1s", "status", "verify", "split in/part-0.json"] {
        let ended = site.call(command).await;
        assert_eq!(ended.code, Some(2));
        assert!(ended.log.contains("error: Prune: ") && ended.log.contains("no setting called Prnue"), "{ended:?}");
    }
    assert_eq!(site.call("run --json").await.json()["state"], "failed");
    assert!(!site.path("work").exists() && !site.path("out").exists());
}

#[tokio::test]
async fn a_missing_source_is_a_failure_and_not_a_wait() {
    Site::new().run("failed").await;
}

#[tokio::test]
async fn a_misplaced_secret_is_not_repeated() {
    let ended = Site::new().call("run https://example.org/c?sv=1&sig=s3cr3t").await;
    assert!(ended.code == Some(2) && !ended.log.contains("s3cr3t"), "{ended:?}");
}

#[tokio::test]
async fn split_names_other_data_by_its_own_key() {
    let site = Site::new().set("MaxRejectedPercent", 50);
    site.write("rows", "{\"sku\":\"Ab 1\"}\n{\"sku\":7}\n{\"sku\":\"..\"}\n");
    let mut split =
        site.command("split - --json --set KeyField=sku --set KeyCase=preserve --set NameTemplate={id}/i.json");
    let ended = Ended::of(split.stdin(fs::File::open(site.path("rows")).unwrap()).spawn().unwrap()).await;
    assert_eq!([&ended.json()["filesCreated"], &ended.json()["linesFailed"]], [2, 1]);
    assert_eq!(fs::read_to_string(site.path("out/Ab 1/i.json")).unwrap(), "{\"sku\":\"Ab 1\"}");
    assert!(site.path("out/7/i.json").exists() && !site.path("i.json").exists());
}

#[tokio::test]
async fn split_does_not_overwrite_its_input() {
    let site = Site::new().set("NameTemplate", "{id}.json");
    site.write("out/rows.json", lines(["a", "rows"]));
    assert_eq!(site.call("split out/rows.json").await.code, Some(1));
    assert_eq!(fs::read_to_string(site.path("out/rows.json")).unwrap(), lines(["a", "rows"]));
}

#[tokio::test]
async fn cursor_get_prints_the_least_and_refuses_a_missing_file() {
    let site = Site::new();
    site.call("cursor set 2024-05-01 a.json").await;
    site.call("cursor set 2024-01-02T04:00:00+01:00 b.json").await;
    assert_eq!(site.call("cursor get a.json b.json").await.out, "2024-01-02T03:00:00.0000000+00:00\n");
    assert_eq!(site.call("cursor get a.json c.json").await.code, Some(1));
}

#[tokio::test]
async fn status_fails_only_past_its_max_age() {
    let site = Site::new();
    site.deliver(&[&lines(["a"])]);
    let two_days_ago = std::time::SystemTime::now() - std::time::Duration::from_secs(48 * 3600);
    for name in ["in/part-0.json", "in/_SUCCESS"] {
        site.set_modified(name, two_days_ago);
    }
    assert_eq!(site.call("status --max-age 49h").await.code, Some(1), "nothing is published yet");
    site.run("published").await;
    for (arguments, code) in [("status", 0), ("status --max-age 49h", 0), ("status --max-age 47h", 1)] {
        let ended = site.call(arguments).await;
        assert!(ended.code == Some(code) && ended.out.contains("2 days old"), "{ended:?}");
    }
}

#[cfg(unix)]
#[tokio::test]
async fn a_parts_name_cannot_steer_the_terminal() {
    let site = Site::new();
    site.write("in/\u{1b}[2J.json", "nonsense");
    site.write("in/_SUCCESS", "");
    for command in ["run", "status"] {
        let Ended { out, log, .. } = site.call(command).await;
        assert!(out.contains("[2J.json") && !(out + &log).contains('\u{1b}'));
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn bash_completes_a_flag() {
    let site = Site::without_settings();
    site.write("completions", site.exits(0, "completions bash").await.out);
    let script = r#"source completions; COMP_WORDS=(report-fanout run --dry); COMP_CWORD=2
        $(complete -p report-fanout | grep -o '_report[_a-z-]*') report-fanout --dry run; echo "${COMPREPLY[@]}""#;
    let ended = site.command_of("/bin/bash").env("PATH", "/bin:/usr/bin").args(["-c", script]).output().await.unwrap();
    assert_eq!(String::from_utf8_lossy(&ended.stdout), "--dry-run\n", "{ended:?}");
}
