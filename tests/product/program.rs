//! Runs the program in a folder of its own, with nothing from our environment.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_report-fanout");

/// The job between the folders `in`, `work` and `out`.
pub struct Site {
    root: tempfile::TempDir,
    environment: BTreeMap<String, String>,
}

#[derive(Debug)]
pub struct Ended {
    pub code: Option<i32>,
    pub out: String,
    pub log: String,
}

impl Site {
    pub fn new() -> Self {
        Self::without_settings().set("Source", "in").set("Work", "work").set("Destination", "out")
    }

    /// Not NuGet's set-up, so the standard defaults apply.
    pub fn standard() -> Self {
        Self::new().set("NameTemplate", "{id}.json")
    }

    pub fn without_settings() -> Self {
        let site = Self { root: tempfile::tempdir().unwrap(), environment: BTreeMap::new() };
        // No test may reach the metadata address or a developer's own `az`.
        let site = site.env("IDENTITY_ENDPOINT", "http://127.0.0.1:9/token").env("IDENTITY_HEADER", "header");
        let site = site.env("AWS_ENDPOINT_URL", "http://127.0.0.1:9").env("AWS_EC2_METADATA_DISABLED", "true");
        let programs = site.path("bin");
        site.env("PATH", programs.display())
    }

    pub fn env(mut self, name: &str, value: impl ToString) -> Self {
        self.environment.insert(name.into(), value.to_string());
        self
    }

    pub fn set(self, setting: &str, value: impl ToString) -> Self {
        self.env(&format!("Configuration__{setting}"), value)
    }

    pub fn unset(mut self, setting: &str) -> Self {
        self.environment.remove(&format!("Configuration__{setting}"));
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn set_modified(&self, name: &str, time: SystemTime) {
        fs::File::options().write(true).open(self.path(name)).unwrap().set_modified(time).unwrap();
    }

    /// Replaces the source with `part-0.json` and so on, and then the marker.
    pub fn deliver(&self, parts: &[&str]) {
        let _ = fs::remove_dir_all(self.path("in"));
        parts.iter().enumerate().for_each(|(n, text)| self.write(&format!("in/part-{n}.json"), text));
        self.write("in/_SUCCESS", "");
        // The file system's own clock is too coarse to tell two deliveries apart.
        self.set_modified("in/_SUCCESS", SystemTime::now());
    }

    /// Delivers one part, which a run must publish.
    pub async fn publish(&self, part: &str) -> Value {
        self.deliver(&[part]);
        self.run("published").await
    }

    /// The ids that have a report, in order.
    pub fn published(&self) -> Vec<String> {
        let names = fs::read_dir(self.path("out")).into_iter().flatten().map(|it| it.unwrap().file_name());
        let id = |name: &str| Some(name.strip_prefix("recentpopularitydetail_")?.strip_suffix(".json")?.to_owned());
        let mut ids: Vec<_> = names.filter_map(|name| id(name.to_str()?)).collect();
        ids.sort();
        ids
    }

    /// The same for a [standard](Self::standard) site.
    pub fn ids(&self) -> Vec<String> {
        self.served().keys().filter_map(|name| Some(name.strip_suffix(".json")?.to_owned())).collect()
    }

    /// The content and time of every file below `folder`, by its name in the site.
    pub fn files(&self, folder: &str) -> BTreeMap<String, (Vec<u8>, SystemTime)> {
        let mut files = BTreeMap::new();
        for entry in fs::read_dir(self.path(folder)).into_iter().flatten().map(Result::unwrap) {
            let name = format!("{folder}/{}", entry.file_name().to_str().unwrap());
            if entry.path().is_dir() {
                files.extend(self.files(&name));
            } else {
                files.insert(name, (fs::read(entry.path()).unwrap(), entry.metadata().unwrap().modified().unwrap()));
            }
        }
        files
    }

    /// The text of every file in the destination, by its name there.
    pub fn served(&self) -> BTreeMap<String, String> {
        let files = self.files("out").into_iter().filter(|(name, _)| !name.starts_with("out/."));
        files.map(|(name, (bytes, _))| (name["out/".len()..].to_owned(), String::from_utf8(bytes).unwrap())).collect()
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn report(&self, id: &str) -> Value {
        serde_json::from_str(&self.read(&format!("out/recentpopularitydetail_{id}.json"))).unwrap()
    }

    /// The numbers of the generations that are kept, oldest first.
    pub fn kept(&self) -> Vec<u64> {
        let state: Value = serde_json::from_str(&self.read("work/_state/job.json")).unwrap();
        let release = &state["content"]["release"];
        let number_of =
            |kept: &Value| release["generations"][kept["generation"].to_string()]["number"].as_u64().unwrap();
        release["kept"].as_array().unwrap().iter().map(number_of).collect()
    }

    /// The names of the work area's data files of one kind.
    pub fn data_files(&self, ending: &str) -> Vec<String> {
        self.files("work/_state/data").into_keys().filter(|name| name.ends_with(ending)).collect()
    }

    /// Leaves the source's data live and unfinished, with every report written but that of `id`.
    pub async fn publish_all_but(&self, id: &str) {
        // A refused report alone would not keep the generation from being finished.
        let obstacles = [format!("out/recentpopularitydetail_{id}.json"), "work/_WorkCopySucceeded".into()];
        let _ = fs::remove_file(self.path(&obstacles[1]));
        obstacles.iter().for_each(|name| fs::create_dir_all(self.path(name)).unwrap());
        self.fails_with("_WorkCopySucceeded").await;
        obstacles.iter().for_each(|name| fs::remove_dir(self.path(name)).unwrap());
        let results = self.files("work/_state/tasks").into_keys().filter(|name| name.contains("write-"));
        results.for_each(|name| fs::remove_file(self.path(&name)).unwrap());
    }

    /// `arguments` are separated by spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.command_of(PROGRAM);
        command.args(arguments.split(' '));
        command
    }

    /// Another program, in the same folder and environment.
    pub fn command_of(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.root.path()).env_clear().envs(&self.environment);
        // Windows has no sockets without it.
        command.envs(std::env::var_os("SystemRoot").map(|root| ("SystemRoot", root)));
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        command
    }

    pub async fn call(&self, arguments: &str) -> Ended {
        Ended::of(self.command(arguments).spawn().unwrap()).await
    }

    /// A call that must end with `code`.
    pub async fn exits(&self, code: i32, arguments: &str) -> Ended {
        let ended = self.call(arguments).await;
        assert_eq!(ended.code, Some(code), "{arguments}: {ended:?}");
        ended
    }

    /// A call that must exit 1 with `words` as its reason, and touch no file.
    pub async fn refuses(&self, arguments: &str, words: &str) {
        let before = [self.files("work"), self.files("out")];
        let ended = self.exits(1, arguments).await;
        assert!(ended.log.contains(words), "{arguments}: no {words} in {ended:?}");
        assert!(before == [self.files("work"), self.files("out")], "{arguments} has changed a file");
    }

    /// `run --json`, which must end in `state`.
    pub async fn run(&self, state: &str) -> Value {
        let ended = self.call("run --json").await;
        let code = i32::from(["blocked", "failed"].contains(&state));
        assert_eq!((ended.json()["state"].as_str(), ended.code), (Some(state), Some(code)), "{ended:?}");
        ended.json()
    }

    /// `run --json`, which must fail with `words` in its reason.
    pub async fn fails_with(&self, words: &str) {
        self.says("failed", &[words]).await;
    }

    /// `run --json`, which must end in `state` with each of `phrases` in its reason.
    pub async fn says(&self, state: &str, phrases: &[&str]) {
        let outcome = self.run(state).await;
        let reason = outcome["reason"].as_str().unwrap().replace('\\', "/");
        phrases.iter().for_each(|words| assert!(reason.contains(&words.replace('\\', "/")), "no {words} in {outcome}"));
    }

    /// The handler, and its URL.
    pub async fn serve(&self) -> (Child, String) {
        let mut handler = self.command("serve").env("FUNCTIONS_CUSTOMHANDLER_PORT", "0").spawn().unwrap();
        let mut first = String::new();
        BufReader::new(handler.stdout.as_mut().unwrap()).read_line(&mut first).await.unwrap();
        (handler, format!("http://{}", first.split_once("listening on ").expect(&first).1.trim()))
    }

    /// Delivers `message` and all that follow from it, as the host would. Returns how many followed.
    pub async fn drain_queue(&self, message: &str) -> usize {
        self.invoke("FanOutReport", carrying(message)).await
    }

    /// Invokes the timer's function, and delivers all messages that follow. Returns their number.
    pub async fn fire_timer(&self) -> usize {
        self.invoke("AdvanceCursor", json!({ "timer": {} })).await
    }

    /// Invokes `function`, and then delivers all messages that follow. Returns their number.
    pub async fn invoke(&self, function: &str, data: Value) -> usize {
        let (_handler, url) = self.serve().await;
        let mut queue = vec![(function, data)];
        for delivered in 0..200 {
            let Some((function, data)) = queue.get(delivered) else { return delivered - 1 };
            let request = client().post(format!("{url}/{function}")).body(json!({ "Data": data }).to_string());
            let reply: Value = serde_json::from_str(&request.send().await.unwrap().text().await.unwrap()).unwrap();
            let messages = reply["Outputs"]["tickets"].as_array().unwrap_or_else(|| panic!("{reply}"));
            queue.extend(messages.iter().map(|it| ("FanOutReport", carrying(it.as_str().unwrap()))));
        }
        panic!("the messages never end: {queue:?}");
    }
}

impl Ended {
    pub async fn of(child: Child) -> Self {
        let output = child.wait_with_output().await.unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code(), out: text(output.stdout), log: text(output.stderr) }
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("{self:?}"))
    }
}

fn carrying(message: &str) -> Value {
    json!({ "message": json!(message).to_string() })
}

/// All warnings of an outcome, as one text.
pub fn warnings(outcome: &Value) -> String {
    outcome["warnings"].to_string()
}

pub fn rows(rows: impl IntoIterator<Item = Value>) -> String {
    rows.into_iter().map(|row| format!("{row}\n")).collect()
}

/// A line for each id.
pub fn lines(ids: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    ids.into_iter().map(|id| format!("{{\"PackageId\":\"{id}\"}}\n")).collect()
}

/// A line for each id, whose report differs from that of any other `day`.
pub fn lines_of_day(day: u32, ids: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    lines(ids).replace('}', &format!(",\"day\":{day}}}"))
}

/// Lines of about 1 KB, so that a few dozen fill a batch.
pub fn long_lines(ids: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    lines(ids).replace('}', &format!(",\"text\":\"{}\"}}", "x".repeat(1_000)))
}

/// For scripts that call the program by its name.
pub fn path_with_program() -> String {
    format!("{}:{}", std::path::Path::new(PROGRAM).parent().unwrap().display(), std::env::var("PATH").unwrap())
}

pub fn in_repository(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

pub fn client() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().build().unwrap()
}

pub async fn until(holds: impl Fn() -> bool) {
    let poll = async {
        while !holds() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), poll).await.expect("it never happened");
}
