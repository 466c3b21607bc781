//! Sorts what one folder holds into parts, data that cannot be read, and the rest.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use chrono::TimeDelta;
use futures::{StreamExt, TryStreamExt, stream};

use super::databricks::Commits;
use super::listing::list;
use super::logged::Logged;
use super::readiness::{self, FolderView};
use super::survey::{SourceProblem, Survey};
use crate::source::Result;
use crate::source::formats::decode::HEAD_BYTES;
use crate::source::formats::format::{Format, has_no_ending, is_a_part_if_alone, is_named_like_a_part};
use crate::source::kinds::Place;
use crate::source::part::Part;
use crate::source::partition::{self, is_partition};
use crate::storage::{Blob, Listing, Storage, split_path};

/// A part may be this much newer than the marker, as a copy of the folder need not keep their order.
const MARKER_SLACK: TimeDelta = TimeDelta::seconds(60);
const READS_AT_ONCE: usize = 32;

pub fn is_hidden(name: &str) -> bool {
    name.starts_with(['_', '.'])
}

/// `top_level` is the folder's own listing. `own_folders` are the job's work area and destination, if they lie in it.
pub async fn survey(
    storage: &Storage,
    folder: &str,
    top_level: Listing,
    settle: Option<Duration>,
    own_folders: &[String],
) -> Result<Survey> {
    let Listing { blobs: mut files, folders, now } = top_level;
    // Spark reads `_key=value` as a partition, despite the underscore.
    let (partitions, other_folders): (Vec<_>, Vec<_>) = folders.into_iter().partition(|name| is_partition(name));
    let other_folders = other_folders.into_iter().filter(|name| !is_hidden(name) && !own_folders.contains(name));
    let mut ignored: BTreeSet<_> = other_folders.map(|name| format!("{name}/")).collect();
    let mut inner_table = None;
    for column in partitions.iter().filter_map(|name| name.split_inclusive('=').next()).collect::<BTreeSet<_>>() {
        let below = list(storage, folder, column, true).await?;
        // A link to a folder is not followed, and so shows no files.
        let has_files = |name: &&String| below.has_blob_in(&format!("{name}/"));
        ignored.extend(below.folders.iter().filter(|name| !has_files(name)).map(|name| format!("{name}/")));
        for file in below.blobs.into_iter().filter(|file| file.name.contains('/')) {
            match first_other_folder(&file.name) {
                Some((path, name)) if is_hidden(name) => {
                    inner_table = inner_table
                        .or(Logged::of_folder(name).map(|kind| (kind, storage.address(&format!("{folder}{path}")))));
                }
                Some((path, _)) => _ = ignored.insert(path),
                None => files.push(file),
            }
        }
    }
    files.sort_by(|a, b| a.name.cmp(&b.name));

    let Some(visible) = without_uncommitted(storage, folder, &files).await? else { return Ok(Survey::empty(now)) };
    let known_by_content = known_by_content(storage, folder, &visible).await?;
    let is_surely_data = |file: &&Blob| is_named_like_a_part(&file.name) || known_by_content.contains(&file.name);
    let has_sure_data = visible.iter().any(is_surely_data);
    let is_data = |file: &&Blob| is_surely_data(file) || (!has_sure_data && is_a_part_if_alone(&file.name));
    let (data_files, others): (Vec<_>, Vec<_>) = visible.into_iter().partition(is_data);
    ignored.extend(others.iter().map(|file| file.name.clone()));
    let (readable, unreadable): (Vec<&Blob>, Vec<_>) =
        data_files.iter().partition(|file| Format::of(&file.name).is_some() || known_by_content.contains(&file.name));
    let mut parts: Vec<_> = readable.iter().map(|file| Part::from(*file)).collect();
    partition::assign_values(&mut parts);

    let hidden_files = files.iter().filter(|file| is_hidden(split_path(&file.name).1)).collect();
    let signal = readiness::of_folder(&FolderView {
        hidden_files,
        data_files,
        other_entry: ignored.first().map(String::as_str),
        settle,
        now,
    });
    let marked_at = signal.as_ref().ok().filter(|signal| signal.marker.is_some()).map(|signal| signal.time);
    let late_part =
        readable.iter().find(|part| marked_at.is_some_and(|time| part.version.modified - time > MARKER_SLACK));
    let unsupported = unreadable.first().map(|file| SourceProblem::Unsupported(file.name.clone()));
    let unsupported = unsupported.or(inner_table.map(|(kind, log)| SourceProblem::DeadRows { kind, log }));
    Ok(Survey {
        place: Place { folder: folder.to_owned(), ..Place::default() },
        signal,
        late_part: late_part.map(|part| part.name.clone()),
        problem: unsupported
            .or_else(|| ignored.first().filter(|_| parts.is_empty()).cloned().map(SourceProblem::NoPart)),
        ignored: ignored.into_iter().collect(),
        ..Survey::of(parts, now)
    })
}

/// The names of those `files` that have no ending, and that start as data does.
pub async fn known_by_content(storage: &Storage, folder: &str, files: &[&Blob]) -> Result<BTreeSet<String>> {
    let unclear = files.iter().filter(|it| has_no_ending(&it.name) && !is_named_like_a_part(&it.name) && it.size > 0);
    let look = |file: &&Blob| {
        let (name, blob) =
            (file.name.clone(), storage.pin(&format!("{folder}{}", file.name), &file.version.etag, file.size));
        async move { Result::<_>::Ok(Format::of_head(&blob.bytes(0..HEAD_BYTES as u64).await?).map(|_| name)) }
    };
    let names: Vec<_> = stream::iter(Vec::from_iter(unclear.map(look))).buffered(READS_AT_ONCE).try_collect().await?;
    Ok(names.into_iter().flatten().collect())
}

/// The path and the name of the outermost folder that is no partition.
fn first_other_folder(path: &str) -> Option<(String, &str)> {
    let folders: Vec<_> = split_path(path).0.split_terminator('/').collect();
    let at = folders.iter().position(|name| !is_partition(name))?;
    Some((folders[..=at].join("/") + "/", folders[at]))
}

/// The visible files, in name order. `None` if a commit marker has gone since the listing, which then tells us nothing.
async fn without_uncommitted<'a>(storage: &Storage, folder: &str, files: &'a [Blob]) -> Result<Option<Vec<&'a Blob>>> {
    let mut by_folder = BTreeMap::<_, Vec<_>>::new();
    for file in files {
        let (inner, name) = split_path(&file.name);
        by_folder.entry(inner).or_default().push((name, file));
    }
    let by_folder = Vec::from_iter(by_folder.into_iter().map(|(inner, files)| (format!("{folder}{inner}"), files)));
    let reads = Vec::from_iter(by_folder.iter().map(|(path, files)| Commits::read(storage, path, files)));
    let commits: Vec<_> = stream::iter(reads).buffered(READS_AT_ONCE).try_collect().await?;
    let mut visible = Vec::new();
    for ((_, files), commits) in by_folder.iter().zip(commits) {
        let Some(commits) = commits else { return Ok(None) };
        visible
            .extend(files.iter().filter(|(name, _)| !is_hidden(name) && !commits.hides(name)).map(|(_, file)| *file));
    }
    visible.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(Some(visible))
}
