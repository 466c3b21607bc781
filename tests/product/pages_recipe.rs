//! The step `Publish` of `examples/recipes/pages.yml`, on a runner that keeps nothing but the work area.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use axum::Json;
use axum::response::IntoResponse;
use serde_json::json;

use crate::mock::Mock;
use crate::program::{Ended, Site, in_repository, lines, path_with_program};

fn script() -> String {
    const INDENT: &str = "          ";
    let workflow = fs::read_to_string(in_repository("examples/recipes/pages.yml")).unwrap();
    let block = workflow
        .split_once("run: |\n")
        .unwrap()
        .1
        .lines()
        .take_while(|line| line.is_empty() || line.starts_with(INDENT));
    Vec::from_iter(block.map(|line| line.trim_start_matches(INDENT))).join("\n")
}

/// Returns whether the last step would fail the workflow. The site must be fit to deploy.
async fn publish(site: &Site, action: &str, subject: &str) -> bool {
    let _ = fs::remove_dir_all(site.path("out"));
    site.write("outputs", "");
    let mut step = site.command_of("bash");
    step.env("PATH", format!("{}:{}", site.path("bin").display(), path_with_program()));
    step.envs([
        ("ACTION", action),
        ("SUBJECT", subject),
        ("GITHUB_OUTPUT", "outputs"),
        ("RUNNER_TEMP", "."),
        ("AWS_ACCESS_KEY_ID", ""),
    ]);
    let ended = Ended::of(step.args(["-c", &script()]).spawn().unwrap()).await;
    assert_eq!(ended.code, Some(0), "{action}: {ended:?}");
    site.read("outputs").contains("failed=true")
}

#[tokio::test]
async fn each_action_reaches_the_site_and_its_subject_stays_data() {
    let site = Site::standard();
    for (rows, action, subject, fails, served) in [
        (9, "", "", false, 9),
        (2, "nothing", "", true, 9),
        (2, "withdraw", "8.json", true, 8),
        (2, "withdraw", "$(touch ran) `touch ran`; touch ran", true, 8),
        (2, "approve", "2", false, 2),
        (2, "rollback", "", false, 8),
        (9, "undo-withdraw", "8.json", false, 9),
    ] {
        // Each checkout has new files.
        site.deliver(&[&lines(0..rows)]);
        assert_eq!((publish(&site, action, subject).await, site.ids().len()), (fails, served), "{action} {subject}");
    }
    assert!(!site.path("ran").exists());
}

#[tokio::test]
#[ignore = "needs curl and jq"]
async fn both_clouds_tokens_are_fetched_again_during_a_long_run() {
    let github = Mock::start(|asked| Some(Json(json!({ "value": asked.number.to_string() })).into_response())).await;
    let site =
        Site::standard().set("MaxWritesPerSecond", 5).env("AWS_ROLE_ARN", "role").env("AZURE_CLIENT_ID", "client");
    let site = site
        .env("ACTIONS_ID_TOKEN_REQUEST_URL", format!("{}/?v=2", github.url))
        .env("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "runner");
    site.write("bin/sleep", "#!/bin/sh\nexec /bin/sleep 0.2\n");
    fs::set_permissions(site.path("bin/sleep"), PermissionsExt::from_mode(0o755)).unwrap();
    site.deliver(&[&lines(0..20)]);
    assert!(!publish(&site, "", "").await);
    for (file, audience) in [("aws-token", "sts.amazonaws.com"), ("azure-token", "api://AzureADTokenExchange")] {
        let number: usize = site.read(file).parse().unwrap();
        assert!(number > 1 && github.asked()[number].uri.ends_with(audience), "{file} is token {number}");
    }
}
