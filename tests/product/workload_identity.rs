//! Signing in by the `AZURE_*` variables, at a stand-in for the authority on loopback. It needs `SSL_CERT_FILE`.

use axum::Json;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use serde_json::json;

use crate::mock::{Asked, Mock, refused, stored};
use crate::program::{Site, lines, until};
use crate::secure::secure;

const SECRET: &str = "s3cr3t";

fn form(asked: &Asked) -> String {
    String::from_utf8_lossy(&asked.body).into_owned()
}

/// Its tokens last 8 s. It refuses a request with the word `wrong`, and quotes that in its reply.
async fn authority() -> Mock {
    Mock::start(|asked| {
        Some(if form(asked).contains("wrong") {
            (StatusCode::UNAUTHORIZED, Json(json!({ "error": "invalid_client", "error_description": format!("AADSTS7000215: {}", form(asked)) }))).into_response()
        } else {
            Json(json!({ "access_token": "from-authority", "expires_in": 8, "ext_expires_in": 8, "token_type": "Bearer" })).into_response()
        })
    })
    .await
}

/// It signs in at `authority` through TLS, which the library insists on.
async fn site(authority: &Mock, managed: &Mock, service: &Mock) -> Site {
    let (port, certificate) = secure("127.0.0.1", &authority.url).await;
    let site = Site::new().env("IDENTITY_ENDPOINT", &managed.url).env("RUST_LOG", "trace");
    site.write("authority.pem", certificate);
    let (url, certificate) = (format!("https://127.0.0.1:{port}"), site.path("authority.pem"));
    site.deliver(&[&lines(0..26)]);
    let site = site.env("AZURE_AUTHORITY_HOST", url).env("SSL_CERT_FILE", certificate.display());
    site.env("AZURE_TENANT_ID", "tenant")
        .env("AZURE_CLIENT_ID", "client")
        .set("Destination", format!("{}/account/container", service.url))
}

async fn mocks() -> [Mock; 3] {
    [authority().await, Mock::start(|_| refused(400, "none")).await, Mock::start(|_| stored()).await]
}

#[tokio::test]
async fn a_client_secret_signs_in_and_doctor_says_so() {
    let [authority, managed, service] = &mocks().await;
    let site = site(authority, managed, service).await.env("AZURE_CLIENT_SECRET", SECRET);
    assert!(!format!("{:?}", site.exits(0, "run").await).contains(SECRET));
    let asked = &authority.asked()[0];
    assert!(asked.uri == "/tenant/oauth2/v2.0/token" && form(asked).contains("client_id=client&client_secret=s3cr3t"));
    assert_eq!(service.asked()[0].header("authorization"), Some("Bearer from-authority"));
    assert!(site.call("doctor").await.out.contains("through sign-in by AZURE_CLIENT_SECRET"));
}

#[tokio::test]
async fn a_federated_token_is_read_again_for_each_renewal() {
    let [authority, managed, service] = &mocks().await;
    let site =
        site(authority, managed, service).await.env("AZURE_FEDERATED_TOKEN_FILE", "token").set("MaxWritesPerSecond", 5);
    site.write("token", "first");
    let rotate = async {
        until(|| !authority.asked().is_empty()).await;
        site.write("token", "second");
    };
    tokio::join!(site.run("published"), rotate);
    let forms = Vec::from_iter(authority.asked().iter().map(form));
    assert!(
        forms[0].contains("client_assertion=first") && forms[forms.len() - 1].contains("client_assertion=second"),
        "{forms:?}"
    );
}

#[tokio::test]
async fn a_failure_names_each_way_and_no_secret() {
    let [authority, managed, service] = &mocks().await;
    let site = site(authority, managed, service).await.env("AZURE_FEDERATED_TOKEN_FILE", "missing");
    let said = format!("{:?}", site.env("AZURE_CLIENT_SECRET", format!("wrong-{SECRET}")).exits(1, "run").await);
    for way in [
        ": managed identity",
        "az login",
        "AZURE_FEDERATED_TOKEN_FILE gave no",
        "AZURE_CLIENT_SECRET answered HTTP 401 with AADSTS7000215",
        "user-assigned",
    ] {
        assert!(said.contains(way) && !said.contains(SECRET), "{way}: {said}");
    }
}

#[tokio::test]
async fn a_managed_identity_that_works_is_kept_whatever_the_variables_say() {
    let [authority, _, service] = &mocks().await;
    let token =
        json!({ "access_token": "managed", "expires_on": "4000000000", "token_type": "Bearer", "resource": "" });
    let managed = Mock::start(move |_| Some(Json(token.clone()).into_response())).await;
    site(authority, &managed, service).await.env("AZURE_CLIENT_SECRET", SECRET).run("published").await;
    assert!(authority.asked().is_empty() && !managed.asked()[0].uri.contains("client_id"));
}

#[tokio::test]
async fn a_managed_identity_that_is_busy_is_asked_again_whatever_its_body() {
    let [authority, _, service] = &mocks().await;
    let token =
        json!({ "access_token": "managed", "expires_on": "4000000000", "token_type": "Bearer", "resource": "" });
    for (status, body) in [(500, ""), (503, "<html>"), (429, r#"{"error":"slow"}"#), (408, "{}")] {
        let token = token.clone();
        let managed = Mock::start(move |asked| {
            Some(match asked.number {
                0 => (StatusCode::from_u16(status).unwrap(), body).into_response(),
                _ => Json(token.clone()).into_response(),
            })
        })
        .await;
        site(authority, &managed, service).await.env("AZURE_CLIENT_SECRET", SECRET).run("published").await;
        assert!(authority.asked().is_empty(), "{status}");
    }
    assert!(service.asked().iter().all(|it| it.header("authorization") == Some("Bearer managed")));
}
