//! Tokens, from a loopback stand-in for the identity endpoint to one for the blob service.

use axum::Json;
use axum::response::IntoResponse;
use serde_json::json;

use crate::mock::{Mock, refused, stored};
use crate::program::{Site, lines};

/// Issues `token-0`, `token-1` and so on.
async fn issuer(lifetime_seconds: i64) -> Mock {
    Mock::start(move |asked| {
        let (token, expiry) = (format!("token-{}", asked.number), chrono::Utc::now().timestamp() + lifetime_seconds);
        let reply =
            json!({ "access_token": token, "expires_on": expiry.to_string(), "token_type": "Bearer", "resource": "" });
        Some(Json(reply).into_response())
    })
    .await
}

fn site(issuer: &Mock, service: &Mock, reports: u32) -> Site {
    let site = Site::new().env("IDENTITY_ENDPOINT", &issuer.url).env("RUST_LOG", "trace");
    site.deliver(&[&lines(0..reports)]);
    site.set("Destination", format!("{}/account/container", service.url))
}

fn tokens_seen_by(service: &Mock) -> Vec<String> {
    let mut tokens: Vec<_> = service.asked().iter().map(|it| it.header("authorization").unwrap().to_owned()).collect();
    tokens.dedup();
    tokens
}

#[tokio::test]
async fn one_token_of_the_chosen_identity_serves_every_write() {
    let names = ["Storage_ManagedIdentityClientId", "ManagedIdentityClientId", "AzureWebJobsStorage__clientId"];
    for name in names.into_iter().chain(["SystemAssigned"]) {
        let (issuer, service) = (issuer(3_600).await, Mock::start(|_| stored()).await);
        let ended = site(&issuer, &service, 50).env(name, "chosen").call("run").await;
        assert!(ended.code == Some(0) && !ended.log.contains("token-0"), "{ended:?}");
        // One more request, at the end, shows that the destination has not vanished.
        assert_eq!((service.asked().len(), tokens_seen_by(&service)), (51, vec!["Bearer token-0".to_owned()]));

        let [asked] = &issuer.asked()[..] else { panic!("not one request for a token") };
        assert_eq!(asked.uri.contains("client_id=chosen"), names.contains(&name), "{name}: {}", asked.uri);
        assert!(asked.uri.contains("storage.azure.com") && asked.header("x-identity-header") == Some("header"));
    }
}

#[tokio::test]
async fn a_token_is_renewed_before_it_expires() {
    // The writes take 5 s, so the first token outlives them.
    let (issuer, service) = (issuer(8).await, Mock::start(|_| stored()).await);
    site(&issuer, &service, 26).set("MaxWritesPerSecond", 5).run("published").await;
    assert_eq!(tokens_seen_by(&service)[..2], ["Bearer token-0", "Bearer token-1"]);
    assert!(issuer.asked().len() < 10);
}

#[tokio::test]
async fn a_403_names_the_missing_role() {
    let (issuer, service) =
        (issuer(3_600).await, Mock::start(|_| refused(403, "AuthorizationPermissionMismatch")).await);
    let writing = site(&issuer, &service, 1);
    assert!(writing.run("failed").await["reason"].as_str().unwrap().contains("Storage Blob Data Contributor"));
    let reading = site(&issuer, &service, 1).set("Source", format!("{}/devstoreaccount1/source", service.url));
    assert!(reading.run("failed").await["reason"].as_str().unwrap().contains("Storage Blob Data Reader"));
}

#[tokio::test]
async fn no_token_goes_over_plain_http_to_another_machine() {
    let ended = Site::new().call("status --destination http://example.invalid/container").await;
    assert!(ended.code == Some(2) && ended.log.contains("must use https"), "{ended:?}");
}

#[cfg(unix)]
#[tokio::test]
async fn without_managed_identity_the_azure_cli_is_asked() {
    use std::os::unix::fs::PermissionsExt;

    let (no_identity, service) = (Mock::start(|_| refused(400, "none")).await, Mock::start(|_| stored()).await);
    let site = site(&no_identity, &service, 1);
    assert!(site.run("failed").await["reason"].as_str().unwrap().contains("az login"));

    let reply = json!({ "accessToken": "from-az", "expires_on": chrono::Utc::now().timestamp() + 3_600, "tokenType": "Bearer" });
    site.write("bin/az", format!("#!/bin/sh\necho '{reply}'\n"));
    std::fs::set_permissions(site.path("bin/az"), PermissionsExt::from_mode(0o755)).unwrap();
    site.run("published").await;
    assert_eq!(tokens_seen_by(&service), ["Bearer from-az"]);
}
