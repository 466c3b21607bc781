//! One Azurite for each test process, fetched on first use. It ends when that process does.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, Mac};

const PACKAGE: &str = "azurite@3.37.0";
const NEEDS_NODE: &str = "these tests run Azurite, which needs Node.js 20 or later with npm";
const ACCOUNT: &str = "testaccount";
/// Our end of its standard input closes however we exit.
const EXIT_WITH_PARENT: &str = "data:text/javascript,process.stdin.on('end', process.exit).resume()";

pub static AZURITE: LazyLock<Azurite> = LazyLock::new(Azurite::start);

pub struct Azurite {
    pub endpoint: String,
    pub key: String,
    _process: Child,
}

impl Azurite {
    fn start() -> Self {
        let key = BASE64_STANDARD.encode(uuid::Uuid::new_v4());
        let mut process = Command::new("node")
            .args(["--import", EXIT_WITH_PARENT])
            .arg(install().join("node_modules/azurite/dist/src/blob/main.js"))
            .args(["--blobHost", "127.0.0.1", "--blobPort", "0"])
            .args(["--disableTelemetry", "--inMemoryPersistence", "--skipApiVersionCheck", "--silent"])
            .env("AZURITE_ACCOUNTS", format!("{ACCOUNT}:{key}"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect(NEEDS_NODE);
        let mut lines = BufReader::new(process.stdout.as_mut().unwrap()).lines().map_while(Result::ok);
        let origin = lines.find_map(|line| Some(line.split_once("listens on ")?.1.to_owned()));
        Self { endpoint: format!("{}/{ACCOUNT}", origin.expect("Azurite did not start")), key, _process: process }
    }

    pub fn connection_string(&self) -> String {
        format!("AccountName={ACCOUNT};AccountKey={};BlobEndpoint={}", self.key, self.endpoint)
    }

    /// A signature for the whole account. `permissions` are some of `rwdlc`, in that order.
    pub fn sas(&self, permissions: &str) -> String {
        let (expiry, version) = ("2099-01-01T00:00:00Z", "2019-12-12");
        let key = Hmac::<sha2::Sha256>::new_from_slice(&BASE64_STANDARD.decode(&self.key).unwrap()).unwrap();
        let signed = key.chain_update(format!("{ACCOUNT}\n{permissions}\nb\nsco\n\n{expiry}\n\n\n{version}\n"));
        let signature = BASE64_STANDARD.encode(signed.finalize().into_bytes());
        let fields =
            [("sp", permissions), ("ss", "b"), ("srt", "sco"), ("se", expiry), ("sv", version), ("sig", &signature)];
        url::form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish()
    }
}

/// A container's name that no other test uses.
pub fn fresh_container() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}

/// Into Cargo's target folder, beside the test programs.
fn install() -> PathBuf {
    let folder = std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join(PACKAGE);
    std::fs::create_dir_all(&folder).unwrap();
    let lock = File::create(folder.join("lock")).unwrap();
    lock.lock().unwrap();
    let installed = folder.join("installed");
    if !installed.exists() {
        let mut npm = Command::new(if cfg!(windows) { "npm.cmd" } else { "npm" });
        let output = npm.args(["install", "--no-audit", PACKAGE, "--prefix"]).arg(&folder).output().expect(NEEDS_NODE);
        assert!(output.status.success(), "npm install failed: {}", String::from_utf8_lossy(&output.stderr));
        File::create(installed).unwrap();
    }
    folder
}
