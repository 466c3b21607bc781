//! The function app that `package` lays out.

use std::fs;

use crate::program::Site;

#[tokio::test]
async fn the_zip_holds_the_app_but_not_the_local_settings() {
    let site = Site::new();
    site.write("script", "#!/bin/sh\n");
    site.write("app/local.settings.json", "mine");
    let ended = site.call("package --out app/ --binary script").await;
    assert!(ended.code == Some(0) && ended.log.contains("Azure cannot run it"), "{ended:?}");
    assert_eq!(fs::read_to_string(site.path("app/local.settings.json")).unwrap(), "mine");

    let mut zip = zip::ZipArchive::new(fs::File::open(site.path("app.zip")).unwrap()).unwrap();
    let definitions =
        ["AdvanceCursor", "BlobCreated", "FanOutReport", "Status", "Cursor"].map(|it| format!("{it}/function.json"));
    assert_eq!(zip.len(), definitions.len() + 2);
    for name in definitions.iter().map(String::as_str).chain(["host.json", "report-fanout"]) {
        let zipped = std::io::read_to_string(zip.by_name(name).unwrap()).unwrap();
        assert_eq!(zipped, fs::read_to_string(site.path("app").join(name)).unwrap());
    }
    assert_eq!(zip.by_name("report-fanout").unwrap().unix_mode().map(|mode| mode & 0o777), Some(0o755));
}
