//! Finds names that get in each other's way.

use std::collections::HashSet;

use futures::TryStreamExt;

use super::data_error::{NameClash, SharedNames};
use super::index::Index;
use super::name_hash::{LetterCase, NameHash, hash_of};
use super::row_set::RowSet;
use super::stored_rows::{NamedRow, StoredRows};
use crate::mapping::{KeyCase, Namer, Shaping, read_row};
use crate::work::Result;

const NAMES_SHOWN: usize = 5;

/// The first name that two endpoints give, or two lists, or a list and a document.
pub async fn given_twice(rows: &StoredRows<'_>, index: &Index, shaping: &Shaping) -> Result<Option<String>> {
    let (mut bundles, may_be) =
        (rows.entries(), !rows.losers.is_empty() && (shaping.endpoints.len() > 1 || shaping.has_lists()));
    while may_be && let Some((first_row, entries)) = bundles.try_next().await? {
        for (row, entry) in (first_row..).zip(entries.iter()).filter(|(row, _)| rows.losers.contains(*row)) {
            let winners = index.find(entry.name).and_then(|winner| rows.endpoint_of(winner.row));
            if winners.is_none() || winners != rows.endpoint_of(row) {
                return Ok(Some(entry.name.to_owned()));
            }
        }
    }
    Ok(shaping.documents().find(|name| index.find(name).is_some()).map(str::to_owned))
}

/// The rows that lose to a later one with another body.
pub async fn shared(rows: &StoredRows<'_>, index: &Index, shaping: &Shaping) -> Result<Option<SharedNames>> {
    if index.lost().is_empty() {
        return Ok(None);
    }
    let (mut names, mut examples) = (Vec::<String>::new(), RowSet::default());
    let mut segments = rows.entries();
    while let Some((first_row, entries)) = segments.try_next().await?.filter(|_| names.len() < NAMES_SHOWN) {
        for (row, entry) in (first_row..).zip(entries.iter()).filter(|(row, _)| index.lost().contains(*row)) {
            if names.len() < NAMES_SHOWN && !names.iter().any(|name| name == entry.name) {
                names.push(entry.name.to_owned());
                examples.extend(index.find(entry.name).map(|winner| winner.row).into_iter().chain([row]));
            }
        }
    }
    let case_preserved = Shaping { key_case: KeyCase::Preserve, ..shaping.clone() };
    let spell = |row: NamedRow| {
        let namer = Namer::new(&case_preserved, &shaping.endpoints[rows.endpoint_of(row.number)?]);
        namer.names(&read_row(&row.json).ok()??).ok()
    };
    let spellings: HashSet<_> = rows.read(&examples).map_ok(spell).try_collect().await?;
    Ok(Some(SharedNames { count: index.lost().len(), differ_in_case: spellings.len() > names.len(), names }))
}

/// The first name that the destination could not hold beside another.
pub async fn clash(
    rows: &StoredRows<'_>,
    index: &Index,
    shaping: &Shaping,
    case: LetterCase,
) -> Result<Option<NameClash>> {
    let documents = Vec::from_iter(shaping.documents());
    let file_in_the_way = |name: &str| {
        let mut folders = name.match_indices('/').map(|(end, _)| &name[..end]);
        let file = folders.find(|folder| documents.contains(folder) || index.find(folder).is_some())?;
        Some(NameClash::FileAndFolder { file: file.to_owned(), inside: name.to_owned() })
    };
    if let Some(clash) = documents.iter().copied().find_map(file_in_the_way) {
        return Ok(Some(clash));
    }
    let has_paths = shaping.endpoints.len() > 1 || shaping.endpoints[0].name.has_path() || !documents.is_empty();
    let may_clash_in_case = case == LetterCase::Ignored;
    let (mut segments, mut lowercased) = (rows.entries(), HashSet::new());
    while (has_paths || may_clash_in_case)
        && let Some(bundle) = segments.try_next().await?
    {
        for (_, entry) in rows.winners(&bundle) {
            if has_paths && let Some(clash) = file_in_the_way(entry.name) {
                return Ok(Some(clash));
            }
            if may_clash_in_case && has_twin_in_other_case(entry.name, index, &mut lowercased) {
                return Ok(Some(NameClash::Case(entry.name.to_owned())));
            }
        }
    }
    Ok(None)
}

/// `lowercased` remembers the names with capitals that came before.
fn has_twin_in_other_case(name: &str, index: &Index, lowercased: &mut HashSet<NameHash>) -> bool {
    let lowercase = name.to_lowercase();
    lowercase != name && (index.find(&lowercase).is_some() || !lowercased.insert(hash_of(&lowercase)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mapping::{NONE_WITHDRAWN, Rules};
    use crate::snapshot::assemble::Assembler;
    use crate::snapshot::build::{BuildOutcome, BuildSettings};
    use crate::snapshot::checks::Checks;
    use crate::snapshot::data_error::DataError;
    use crate::snapshot::layout::Layout;
    use crate::source::{Part, Source};
    use crate::storage::{NameRules, PutOptions, Storage};
    use crate::work::WorkArea;

    #[tokio::test]
    async fn names_that_differ_in_case_are_bad_only_where_case_is_ignored() {
        let shaping = Shaping { names: NameRules::Files, ..Shaping::naming("{k}") };
        let settings = BuildSettings {
            rules: &Rules { shaping, ..Rules::default() },
            checks: &Checks::default(),
            withdrawn: &NONE_WITHDRAWN,
        };
        for (keys, case, clashing) in [
            (["Ab", "ab"], LetterCase::Ignored, Some("Ab")),
            (["Ab", "aB"], LetterCase::Ignored, Some("aB")),
            (["Ab", "Ac"], LetterCase::Ignored, None),
            (["Ab", "ab"], LetterCase::Matters, None),
        ] {
            let (source, rows) = (Storage::memory(), keys.map(|key| format!("{{\"k\":\"{key}\"}}\n")).concat());
            source.put("a.json", rows, &PutOptions::default()).await.unwrap();
            let parts = vec![Part::from(&source.stat("a.json").await.unwrap())];
            let (work, layout) = (&WorkArea::new(Storage::memory()), &Layout::of_files(parts, settings));
            let assembler = Assembler::new(work, 1, (layout, ""), settings, case);
            let error = match assembler.build(&Source::new(source), &Default::default()).await.unwrap().outcome {
                BuildOutcome::Bad { error, .. } => Some(error),
                _ => None,
            };
            assert_eq!(error, clashing.map(|name| DataError::NameClash(NameClash::Case(name.into()))), "{keys:?}");
        }
    }
}
