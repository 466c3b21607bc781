//! One SeaweedFS for each test process, as a real S3 server. It ends when that process does.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

pub const KEY: &str = "testkey";
pub const SECRET: &str = "TestSecret";
/// Our end of its standard input closes however we exit.
const EXIT_WITH_PARENT: &str = r#"weed server "$@" >/dev/null 2>&1 & cat >/dev/null; kill -9 $!; rm -rf "$PWD""#;

pub static SEAWEED: LazyLock<Seaweed> = LazyLock::new(Seaweed::start);

/// It has the buckets `data`, and `open`, which anyone can read.
pub struct Seaweed {
    pub endpoint: String,
    /// The filer has the same files, and asks for no signature.
    filer_port: u16,
    _process: Child,
}

impl Seaweed {
    fn start() -> Self {
        Command::new("weed").arg("version").output().expect("these tests need `weed`, from conda-forge's seaweedfs");
        let home = tempfile::tempdir().unwrap().keep();
        let identities = serde_json::json!({ "identities": [
            { "name": "job", "credentials": [{ "accessKey": KEY, "secretKey": SECRET }], "actions": ["Admin"] },
            { "name": "reader", "credentials": [{ "accessKey": "reader", "secretKey": SECRET }], "actions": ["Read", "List"] },
            { "name": "anonymous", "actions": ["Read:open"] },
        ] });
        std::fs::write(home.join("s3.json"), identities.to_string()).unwrap();
        let ports =
            [(); 8].map(|()| TcpListener::bind("127.0.0.1:0").unwrap()).map(|it| it.local_addr().unwrap().port());
        let names = ["s3", "filer", "master", "volume"]
            .into_iter()
            .flat_map(|it| [format!("-{it}.port"), format!("-{it}.port.grpc")]);
        let process = Command::new("sh")
            .args([
                "-c",
                EXIT_WITH_PARENT,
                "sh",
                "-dir=.",
                "-ip=127.0.0.1",
                "-ip.bind=127.0.0.1",
                "-master.telemetry=false",
            ])
            .args([
                "-s3",
                "-s3.config=s3.json",
                "-s3.port.iceberg=0",
                "-master.volumeSizeLimitMB=64",
                "-volume.max=1000",
            ])
            .args(["filer", "s3"].map(|it| format!("-{it}.localSocket={}/{it}.sock", home.display())))
            .args(names.zip(ports).map(|(name, port)| format!("{name}={port}")))
            .env("AWS_EC2_METADATA_DISABLED", "true")
            .current_dir(home)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let server =
            Self { endpoint: format!("http://127.0.0.1:{}", ports[0]), filer_port: ports[2], _process: process };
        let started = Instant::now();
        let is_stored = |path| server.ask("PUT", path, b"x").is_some();
        while !(TcpStream::connect(("127.0.0.1", ports[0])).is_ok()
            && ["data/a", "data/b", "open/a"].into_iter().all(is_stored))
        {
            assert!(started.elapsed() < Duration::from_secs(180), "SeaweedFS did not start");
            std::thread::sleep(Duration::from_millis(200));
        }
        server
    }

    /// The reply's head and body, if it is a success. `path` starts with the bucket.
    pub fn ask(&self, method: &str, path: &str, body: &[u8]) -> Option<(String, String)> {
        let (mut socket, mut reply) = (TcpStream::connect(("127.0.0.1", self.filer_port)).ok()?, Vec::new());
        let head = format!("{method} /buckets/{path} HTTP/1.0\r\nContent-Length: {}\r\n\r\n", body.len());
        socket.write_all(&[head.as_bytes(), body].concat()).and_then(|()| socket.read_to_end(&mut reply)).ok()?;
        let reply = String::from_utf8_lossy(&reply);
        let (head, body) = reply.split_once("\r\n\r\n").filter(|_| reply.starts_with("HTTP/1.0 2"))?;
        Some((head.to_owned(), body.to_owned()))
    }

    /// The variables that lead a program here and nowhere else.
    pub fn variables(&self) -> [(&'static str, &str); 4] {
        [
            ("AWS_ENDPOINT_URL", &self.endpoint),
            ("AWS_ACCESS_KEY_ID", KEY),
            ("AWS_SECRET_ACCESS_KEY", SECRET),
            ("AWS_EC2_METADATA_DISABLED", "true"),
        ]
    }
}
