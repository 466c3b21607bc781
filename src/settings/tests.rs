use std::collections::BTreeMap;

use super::names::{NAMES, UnknownName};
use super::*;
use crate::storage::{Account, BlobFolder, Credential, Identity};

const KEY: &str = "a2V5";
const FOLDERS: [(&str, &str); 3] = [("Source", "/data/in"), ("Work", "/data/work"), ("Destination", "/data/out")];

fn owned(pairs: &[(&str, &str)]) -> Vec<(String, String)> {
    pairs.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect()
}

fn values(flags: &[(&str, &str)], environment: &[(&str, &str)], file: &[u8]) -> Result<Values> {
    let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    std::fs::write(&path, file).unwrap();
    Values::new(owned(flags), owned(environment), Some(&path))
}

/// Three folders, and then `changes`.
fn read(changes: &[(&str, &str)]) -> Result<Settings> {
    let latest = BTreeMap::from_iter(FOLDERS.iter().chain(changes).copied());
    Settings::read(&values(&Vec::from_iter(latest), &[], b"{}")?)
}

fn blobs(location: &Location) -> &BlobFolder {
    let Location::Blobs(folder) = location else { panic!("{location} is a folder") };
    folder
}

#[test]
fn flags_beat_the_environment_which_beats_the_file_in_any_case() {
    let file = br#"{"configuration":{"KEYFIELD":"file","CacheControl":"file","MaxLineBytes":7}}"#;
    let environment = [("CONFIGURATION__keyfield", "environment"), ("Configuration__CacheControl", "environment")];
    let values = values(&[&FOLDERS[..], &[("keyField", "flag")]].concat(), &environment, file).unwrap();
    let Output { rules, serving, .. } = Settings::read(&values).unwrap().output;
    assert_eq!(rules.shaping.key_field, "flag");
    assert_eq!(serving.cache_control.unwrap(), "environment");
    assert_eq!(rules.reading.max_line_bytes, 7);
}

#[test]
fn the_originals_file_is_read_however_it_was_saved() {
    let text = r#"{
        // As deployed.
        "Configuration": {
            "StorageAccount": "BlobEndPoint=https://stats.blob.core.windows.net/",
            "SourceContainerName": "hadoop", "SourcePath": "/out/", "DetailedReportDirectoryName": "detail",
            "WorkContainerName": "work", "WorkPath": "", "DestinationContainerName": "site", "DestinationPath": "a/b/",
        },
        "Storage_UseManagedIdentity": true, "ManagedIdentityClientId": "client"
    }"#;
    let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    for file in [text.into(), marked.clone().into_bytes(), marked.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
        let settings = Settings::read(&values(&[], &[], &file).unwrap()).unwrap();
        let places =
            [settings.source.location().unwrap(), settings.work.as_ref().unwrap(), &settings.output.destination]
                .map(Location::to_string);
        assert_eq!(
            places,
            ["hadoop/out/detail/", "work/", "site/a/b/"].map(|it| format!("https://stats.blob.core.windows.net/{it}"))
        );
        let identity = Identity { managed: true, client_id: Some("client".into()) };
        assert_eq!(blobs(&settings.work.unwrap()).account.credential, Credential::Identity(identity));
    }
}

#[test]
fn the_sample_settings_are_complete_and_known() {
    let values = values(&[], &[], include_bytes!("../../local.settings.sample.json")).unwrap();
    let settings = Settings::read(&values).unwrap();
    assert_eq!(
        settings.source.location().unwrap().to_string(),
        "http://127.0.0.1:10000/devstoreaccount1/source/reports/"
    );
    assert_eq!(settings.output.holding.limits.given.shrink, Some(50.0));
    assert!(settings.output.public_access && values.unknown_names().is_empty());
}

#[test]
fn the_manual_describes_every_setting() {
    let manual = include_str!("../../docs/settings.md");
    assert_eq!(NAMES.iter().find(|name| !manual.contains(&format!("`{name}`"))), None);
}

#[test]
fn a_wrong_value_is_refused_by_name() {
    for (name, value) in [
        ("ReportWriteDegreeOfParallelism", "0"),
        ("MaxWritesPerSecond", "fast"),
        ("MaxLineBytes", "-1"),
        ("MaxRejectedPercent", "NaN"),
        ("MaxPrunePercent", "101"),
        ("MaxShrinkPercent", "-1"),
        ("MaxChangedPercent", "half"),
        ("Prune", "yes"),
        ("Settle", "10"),
        ("Source", "/data/*/in"),
        ("KeyCase", "upper"),
        ("KeyField", "#{Deployment.Field}"),
        ("CacheControl", "a\r\nSet-Cookie: b"),
        ("NameTemplate", "same.json"),
        ("NameTemplate", "../{id}.json"),
        ("NameTemplate", "/{id}.json"),
        ("NameTemplate", "{id|upper}"),
        ("Duplicates", "first"),
        ("ContentEncoding", "gzip"),
        ("Manifest", "../index.json"),
        ("DependencyCursorUrls", "cursor.json"),
        ("Work", "$$Work-Url$$"),
        ("Work", "@Microsoft.KeyVault(SecretUri=https://example.org/a)"),
        ("Source", "abfss://account.dfs.core.windows.net/a"),
        ("Source", "gs://bucket/a"),
        ("Source", "s3://key:secret@bucket/a"),
        ("Source", "file://elsewhere/a"),
        ("Source", "file:relative"),
        ("Destination", "dbfs:/mnt/site"),
        ("Destination", "https://a.blob.core.windows.net/site/sv=1&sig=s"),
        ("Destination", "https://a.blob.core.windows.net/site/a%3Fsv%3D1%26sig%3Ds"),
        ("Destination", "http://example.org/container"),
        ("Destination", "https://example.org/Not_A_Container"),
    ] {
        let message = read(&[(name, value)]).map(drop).expect_err(value).to_string();
        assert!(message.starts_with(&format!("{name}: ")), "{value}: {message}");
    }
}

#[test]
fn a_mistake_in_what_is_public_names_its_place_and_the_way_out() {
    for (name, value, words) in [
        ("Fields", "[]", "names no member"),
        ("Fields", "a=b,a", "two members"),
        ("Fields", "=b", "NAME=MEMBER"),
        ("Exclude", r#"{"cost":true}"#, "is a list"),
        ("Where", r#"{"a":{"is":1}}"#, r#""not""#),
        ("Where", r#"{"a":[]}"#, "a needs"),
        ("Where", "a=1", "expected value"),
        ("Endpoints", "[]", "is empty"),
        ("Endpoints", "[{}]", "number 1: it needs a Name"),
        ("Endpoints", r#"[{"Name":"all"}]"#, "all: only a list"),
        (
            "Endpoints",
            r#"[{"Name":"{a}","Sortby ":"a"}]"#,
            "{a}: there is no key called Sortby  (did you mean SortBy?)",
        ),
        ("Endpoints", r#"[{"Name":"{#page}","List":true}]"#, "needs PageSize"),
        ("Endpoints", r#"[{"Name":"a","PageSize":1}]"#, "needs {#page}"),
        ("Endpoints", r#"[{"Name":"a","Limit":0}]"#, "Limit is not"),
        ("Endpoints", r#"[{"Name":"a","Limit":1,"List":false}]"#, "List is false"),
        ("Endpoints", r#"[{"Name":"_state/a","Limit":1}]"#, "keeps for itself"),
    ] {
        let message = read(&[(name, value)]).map(drop).expect_err(value).to_string();
        assert!(message.starts_with(name) && message.contains(words), "{value}: {message}");
    }
    let endpoints = ("Endpoints", r#"[{"Name":"{a}","Fields":"prise"}]"#);
    assert!(read(&[endpoints, ("Fields", "price=p")]).unwrap_err().problem.ends_with("(did you mean price?)"));
    assert_eq!(read(&[endpoints, ("NameTemplate", "{a}")]).unwrap_err().name, "NameTemplate and Endpoints");
}

#[test]
fn a_mistyped_privacy_setting_is_not_ignored() {
    for file in [r#"{"Exlude":["a"]}"#, r#"{"wher":{"a":1}}"#, r#"{"Configuration":{"Feilds":"a"}}"#] {
        assert!(values(&[], &[], file.as_bytes()).err().expect(file).problem.contains("did you mean"), "{file}");
    }
    for key in ["Configuration__ExcludeFields", "Configuration_Exclude"] {
        assert!(values(&[], &[(key, "a")], b"{}").is_err(), "{key}");
    }
    assert!(values(&[], &[], br#"{"Privacy":{"Exclude":["a"]}}"#).is_err());
    let values = values(&[], &[], br#"{"Filter":{"a":1},"Host":{"CORS":"*"}}"#).unwrap();
    assert_eq!(values.unknown_names(), [UnknownName("Filter__a")]);
}

#[test]
fn an_empty_variable_does_not_lift_what_the_file_hides() {
    for key in ["Configuration__Exclude", "Configuration__Exclude__0", "configuration:exclude:0"] {
        let values = values(&FOLDERS, &[(key, "")], br#"{"Exclude":["cost"]}"#).unwrap();
        assert_eq!(Output::read(&values).unwrap().rules.shaping.selection.exclude, ["cost"], "{key}");
    }
}

#[test]
fn a_privacy_setting_that_is_given_twice_in_one_place_is_refused() {
    for file in [
        r#"{"Exclude":["a"],"Exclude":["b"]}"#,
        r#"{"Exclude":["a"],"exclude":["b"]}"#,
        r#"{"Exclude":["a"],"Configuration":{"Exclude":["b"]}}"#,
        r#"{"Where":{"a":{"not":1},"a":{"not":2.5}}}"#,
        r#"{"Endpoints":[{"Name":"{a}","Fields":null,"Fields":true}]}"#,
    ] {
        assert!(values(&[], &[], file.as_bytes()).err().expect(file).problem.contains("given twice"), "{file}");
    }
    for flags in [&[("Exclude", "a"), ("exclude", "b")][..], &[("Where", r#"{"a":1,"a":2}"#)]] {
        let read = values(&[&FOLDERS, flags].concat(), &[], b"{}").and_then(|it| Settings::read(&it));
        assert!(read.unwrap_err().problem.contains("given twice"), "{flags:?}");
    }
}

#[test]
fn a_long_list_keeps_its_order_and_ends_nugets_defaults() {
    let names = Vec::from_iter((0..12).map(|at| format!("m{at}")));
    let variables = names.iter().enumerate().map(|(at, name)| (format!("Configuration__Fields__{at}"), name.clone()));
    let Output { rules, serving, writing, .. } =
        Output::read(&Values::new(owned(&FOLDERS), variables, None).unwrap()).unwrap();
    assert_eq!(Vec::from_iter(rules.shaping.selection.fields.into_iter().map(|it| it.name)), names);
    assert!(serving.pruning == Pruning::OwnFiles && !writing.copies);
}

#[test]
fn upstream_cursors_come_in_any_form_of_list() {
    let (a, b, name) = ("https://example.org/a", "https://example.org/b", "Configuration__DependencyCursorUrls");
    let (joined, array) = (format!("{a}, {b},"), format!(r#"["{a}","{b}"]"#));
    let (first, second) = (format!("{name}__0"), format!("{name}__1"));
    let file = format!(r#"{{"Configuration":{{"DependencyCursorUrls":{array}}}}}"#);
    for environment in [&[(name, &*joined)][..], &[(name, &*array)], &[(&*first, a), (&*second, b)], &[]] {
        let settings = Settings::read(&values(&FOLDERS, environment, file.as_bytes()).unwrap()).unwrap();
        assert_eq!(
            Vec::from_iter(settings.dependency_cursors.iter().map(|it| match it {
                crate::cursor::CursorUrl::Web(url) => url.as_str(),
                other => panic!("{other}"),
            })),
            [a, b]
        );
    }
}

#[test]
fn every_form_of_account_gives_its_endpoint_and_hides_its_secret() {
    let public = "https://a.blob.core.windows.net";
    for (text, endpoint, kind) in [
        (format!("DefaultEndpointsProtocol=https;AccountName=a;AccountKey={KEY};"), public, "Key"),
        (format!("accountname=a; accountkey={KEY}; EndpointSuffix=example.org"), "https://a.blob.example.org", "Key"),
        (format!("BlobEndpoint={public}/;SharedAccessSignature=?sv=1&sig={KEY}"), public, "Sas"),
        (format!("BlobEndpoint={public};SharedAccessSignature=sv=1&sig={KEY}"), public, "Sas"),
        (format!("{public}/?sv=1&sig={KEY}"), public, "Sas"),
        ("https://a.dfs.core.windows.net".into(), public, "Identity"),
        (format!("BlobEndpoint={public}/container;SharedAccessSignature=sig={KEY}"), public, "Sas"),
        (format!("http://localhost:1/account/container/?sig={KEY}"), "http://localhost:1/account", "Sas"),
        ("https://gateway.example.org/a/b".into(), "https://gateway.example.org/a/b", "Identity"),
    ] {
        let account = Account::parse(&text, Identity::default()).unwrap();
        let shown = format!("{:?}", account.credential);
        assert!(account.endpoint == endpoint && shown.starts_with(kind) && !shown.contains(KEY), "{text}");
    }
}

#[test]
fn the_hosts_identity_connection_is_the_default_account() {
    let environment = [
        ("AzureWebJobsStorage__accountName", "host"),
        ("AzureWebJobsStorage__credential", "managedidentity"),
        ("AzureWebJobsStorage__clientId", "client"),
    ];
    let work = Settings::work_only(&values(&[("WorkContainerName", "work")], &environment, b"{}").unwrap()).unwrap();
    assert_eq!(work.to_string(), "https://host.blob.core.windows.net/work/");
    let identity = Identity { managed: true, client_id: Some("client".into()) };
    assert_eq!(blobs(&work).account.credential, Credential::Identity(identity));
}

#[test]
fn an_accounts_key_is_sent_to_no_other_account() {
    let settings = read(&[
        ("StorageAccount", &format!("AccountName=ours;AccountKey={KEY}")),
        ("Source", "https://theirs.blob.core.windows.net/data"),
        ("Work", "https://ours.blob.core.windows.net/work/a%20b"),
    ]);
    let Ok(Settings { source, work: Some(work), .. }) = settings else { panic!("{settings:?}") };
    assert!(matches!(blobs(source.location().unwrap()).account.credential, Credential::Identity(_)));
    assert!(matches!(blobs(&work).account.credential, Credential::Key { .. }));
    assert_eq!(blobs(&work).prefix, "a b/");
}

#[test]
fn locations_that_could_overwrite_each_other_are_refused() {
    let container = "https://a.blob.core.windows.net/data";
    for (changes, blamed) in [
        (&[("Work", "/data/x/../in/")][..], "Source and Work"),
        (&[("Source", "/data/work/_state/in")], "Source and Work"),
        (&[("Destination", "/data/in")], "Source and Destination"),
        (&[("Work", "/data/in/day=1/work")], "Source and Work"),
        (&[("Source", "/data/in/*"), ("Destination", "/data/in/site")], "Source and Destination"),
        (&[("Source", "/data/out/in")], "Source and Destination"),
        (&[("Destination", "/data/work/out")], "Work and Destination"),
        (&[("Work", "/data/out/work")], "Work and Destination"),
        (&[("Work", container), ("Destination", &format!("{container}/out"))], "Work and Destination"),
    ] {
        assert_eq!(read(changes).map(drop).unwrap_err().name, blamed, "{changes:?}");
    }
    let inside =
        |path: &str, setting| read(&[("Source", &format!("{container}/{path}")), ("Destination", container), setting]);
    for (path, setting) in [
        ("t.json", ("NameTemplate", "{id}.json")),
        ("in", ("NameTemplate", "{id}/part.json")),
        ("in/a", ("NameTemplate", "{id|path}.json")),
        ("in", ("Manifest", "in/index.json")),
    ] {
        assert_eq!(inside(path, setting).map(drop).unwrap_err().name, setting.0, "{path}");
    }
    inside("in", ("Work", "/data/outer")).unwrap();
}

#[test]
fn every_setting_that_the_deployment_sets_is_read() {
    let bicep = include_str!("../../infra/main.bicep");
    let block = bicep.split_once("var appSettings = {").unwrap().1.split_once("\n}").unwrap().0;
    let names: Vec<_> = block.lines().filter_map(|line| Some(line.trim().split_once(": ")?.0)).collect();
    let is_the_hosts = |name: &str| name.ends_with("queueServiceUri") || name.ends_with("tableServiceUri");
    let names: Vec<_> = names.into_iter().filter(|name| !is_the_hosts(name)).collect();
    assert!(names.len() > 5);
    // A setting is read if a placeholder in it is refused by name.
    let is_read = |spoiled: &str, left_out: &str| {
        let value = |name: &str| match name {
            _ if name == spoiled => "$$unset$$".to_owned(),
            _ if name.ends_with("StorageAccount") || name.ends_with("Uri") || name.ends_with("Url") => {
                "https://a.blob.core.windows.net/".into()
            }
            _ if name.ends_with("Access") => "True".into(),
            _ if name.ends_with("Percent") => "50".into(),
            _ => name.to_lowercase().replace('_', ""),
        };
        let environment = names.iter().filter(|name| **name != left_out).map(|name| (name.to_string(), value(name)));
        let values = Values::new([], environment, None).unwrap();
        let error = Settings::read(&values).err().or_else(|| Insights::read(&values).err());
        error.is_some_and(|error| error.name == spoiled.trim_start_matches("Configuration__"))
    };
    // The host's own account stands in only where there is no other.
    assert_eq!(names.iter().find(|name| !is_read(name, "") && !is_read(name, "Configuration__StorageAccount")), None);
}

#[test]
fn only_blob_storage_has_a_rate_limit_by_default() {
    let limit = |changes: &[(&str, &str)]| read(changes).unwrap().output.writing.max_per_second.get();
    assert_eq!(limit(&[("Destination", "https://a.blob.core.windows.net/site")]), 15_000);
    assert_eq!([limit(&[]), limit(&[("MaxWritesPerSecond", "5")])], [MOST_WRITES_PER_SECOND.get(), 5]);
}

#[cfg(unix)]
#[test]
fn a_location_may_be_written_as_spark_and_fabric_write_it() {
    let onelake = "https://onelake.blob.fabric.microsoft.com/My Space/Sales.Lakehouse/Tables/t/";
    for (text, meant) in [
        ("abfss://data@a.dfs.core.windows.net/out/x%20y", "https://a.blob.core.windows.net/data/out/x y/"),
        ("abfss://data@a.z07.dfs.storage.azure.net/out", "https://a.z07.blob.storage.azure.net/data/out/"),
        (
            "https://a.privatelink.dfs.core.chinacloudapi.cn/data",
            "https://a.privatelink.blob.core.chinacloudapi.cn/data/",
        ),
        ("https://a.dfs.example.org/data", "https://a.dfs.example.org/data/"),
        ("wasbs://data@a.blob.core.windows.net?sig=s", "https://a.blob.core.windows.net/data/"),
        ("abfss://My%20Space@onelake.dfs.fabric.microsoft.com/Sales.Lakehouse/Tables/t", onelake),
        ("https://onelake.dfs.fabric.microsoft.com/My Space/Sales.Lakehouse/Tables/t", onelake),
        ("file:///data/in%20here", "/data/in here"),
        ("file:/data/in", "/data/in"),
    ] {
        assert_eq!(read(&[("Source", text)]).unwrap().source.location().unwrap().to_string(), meant);
    }
}

#[test]
fn settings_count_at_the_top_level_of_a_file_unless_the_section_has_them_too() {
    let file =
        br#"{"KeyField":"top","Prune":false,"Prun":1,"KeyVault_Name":"","Logging":{},"Configuration":{"Prune":true}}"#;
    let values = values(&FOLDERS, &[], file).unwrap();
    let Output { rules, serving, .. } = Settings::read(&values).unwrap().output;
    assert_eq!((rules.shaping.key_field.as_str(), serving.pruning), ("top", Pruning::OwnFiles));
    assert_eq!(values.unknown_names(), [UnknownName("Prun")]);
}

#[test]
fn an_unknown_name_suggests_one_that_is_near() {
    assert!(UnknownName("maxshrinkpct").to_string().ends_with("(did you mean MaxShrinkPercent?)"));
    assert!(UnknownName("Storage_UseManagedIdentity").to_string().contains("top level"));
    assert_eq!(read(&[("Prune__0", "true")]).unwrap_err().name, "--set");
    assert!(UnknownName("Colour").to_string().ends_with("Colour"));
}

#[cfg(unix)]
#[test]
fn a_relative_path_starts_from_where_it_was_written() {
    let file = br#"{"Source":"in/*","Work":"work","Destination":"out"}"#;
    let places = |flags, environment| {
        let Settings { source, work, output, .. } = Settings::read(&values(flags, environment, file).unwrap()).unwrap();
        [source.location().unwrap().clone(), work.unwrap(), output.destination]
    };
    let [beside_file, here] = [std::env::temp_dir(), ".".into()].map(|folder| folder.canonicalize().unwrap());
    assert_eq!(places(&[], &[]), ["in", "work", "out"].map(|name| Location::Folder(beside_file.join(name))));
    assert_eq!(
        places(&[("Work", "w")], &[("Configuration__Destination", "d")]),
        [beside_file.join("in"), here.join("w"), here.join("d")].map(Location::Folder)
    );
}
