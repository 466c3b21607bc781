//! Servers on loopback that misbehave below HTTP's own rules.

use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::download::Downloader;

/// Sends these bytes to each caller, and then hangs up or stays silent.
async fn failure_of(reply: &'static str, hangs_up: bool) -> String {
    let socket = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/t.csv?key=SECRET", socket.local_addr().unwrap());
    tokio::spawn(async move {
        let mut open = Vec::new();
        while let Ok((mut stream, _)) = socket.accept().await {
            assert!(stream.read(&mut [0; 4_096]).await.unwrap() > 0);
            stream.write_all(reply.as_bytes()).await.unwrap();
            open.extend((!hangs_up).then_some(stream));
        }
    });
    let longest_silence = Duration::from_millis(if hangs_up { 30_000 } else { 200 });
    let cause =
        Downloader { url: url.parse().unwrap(), longest_silence, most_bytes: 20 }.fetch(None).await.err().unwrap();
    assert!(!cause.contains("SECRET"), "{cause}");
    cause
}

#[tokio::test]
async fn a_body_that_is_cut_short_is_no_table() {
    for reply in [
        "HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\nsku\na\n",
        "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n6\r\nsku\na\n\r\n",
    ] {
        assert_eq!(failure_of(reply, true).await, "its body is cut short");
    }
}

#[tokio::test]
async fn a_server_that_stalls_is_given_up() {
    for reply in ["", "HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\nsku\n"] {
        assert_eq!(failure_of(reply, false).await, "the server has stopped answering");
    }
}

#[tokio::test]
async fn a_body_past_the_limit_is_refused_whether_or_not_it_says_its_length() {
    for reply in ["HTTP/1.1 200 OK\r\ncontent-length: 21\r\n\r\n", "HTTP/1.1 200 OK\r\n\r\n123456789012345678901"] {
        assert_eq!(failure_of(reply, true).await, "it is over the limit of 20 B");
    }
}

#[tokio::test]
async fn a_redirect_is_not_followed_in_circles_or_to_plain_http() {
    assert_eq!(
        failure_of("HTTP/1.1 302 Found\r\nconnection: close\r\nlocation: /t.csv\r\n\r\n", true).await,
        "it redirects too often"
    );
    let cause = failure_of("HTTP/1.1 302 Found\r\nlocation: http://example.invalid/t.csv\r\n\r\n", true).await;
    assert!(cause.contains("plain http"), "{cause}");
}
