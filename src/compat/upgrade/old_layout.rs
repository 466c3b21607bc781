//! A generation's list of parts as formats 2 and 3 stored it, with the fields of a Delta table in each part.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::source::{DeltaVersion, Place, SourceKind};
use crate::storage::ETag;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct OldPlace {
    folder: String,
    is_one_file: bool,
    delta_version: Option<u64>,
    delta_commit: ETag,
}

/// Rewrites the place in a layout. One that has the present form stays as it is.
pub fn convert_place(layout: &mut Value) {
    let Some(old) = layout.get("place").filter(|it| it.get("kind").is_none()) else { return };
    let OldPlace { folder, is_one_file, delta_version, delta_commit: commit } =
        OldPlace::deserialize(old).unwrap_or_default();
    let context = |part: &Value| {
        Some((part["name"].as_str()?.to_owned(), part["in_table"].as_str().unwrap_or_default().to_owned()))
    };
    let files = layout["parts"].as_array().into_iter().flatten().filter_map(context).collect();
    let kind = match delta_version {
        Some(version) => SourceKind::Delta(DeltaVersion { version, commit, files }),
        None if is_one_file => SourceKind::File,
        None => SourceKind::Folder,
    };
    layout["place"] = json!(Place { folder, kind });
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_fields_of_a_delta_table_move_from_the_parts_to_the_place() {
        let place = json!({ "folder": "t/", "isOneFile": false, "deltaVersion": 7, "deltaCommit": "c" });
        let mut layout = json!({ "place": place, "parts": [{ "name": "a", "in_table": "h" }] });
        for _ in 0..2 {
            convert_place(&mut layout);
            assert_eq!(
                layout["place"],
                json!({ "folder": "t/", "kind": { "delta": { "version": 7, "commit": "c", "files": { "a": "h" } } } })
            );
        }
    }
}
