//! Gives a generation of format 2 its catalog. That format had a folder for each, with one file of rows and one of
//! entries for each batch. Both are read as they are, so a batch becomes a segment and nothing is copied.

use std::collections::BTreeSet;
use std::ops::Range;

use futures::{StreamExt, TryStreamExt};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use super::Migration;
use super::old_layout::convert_place;
use super::old_state::{Contents, Generation, Phase, Warning};
use crate::mapping::NONE_WITHDRAWN;
use crate::snapshot::{
    Bundle, Catalog, Counts, DataWarning, Layout, LetterCase, PartTally, Piece, RowSet, Segment, SegmentBuilder, Sizes,
    StoredRows, catalog,
};
use crate::source::{Body, Corruption, Lines, Part, Place, Record};
use crate::work::{File, Result, unless_damaged};

/// It stood in a batch for a row that was too long to copy.
const TOO_LONG: &[u8] = b"\xFF(too long)";

#[derive(Default, Deserialize)]
pub struct OldLayout {
    pub parts: Vec<Part>,
    pub place: Place,
    pub inherited: BTreeSet<usize>,
}

#[derive(Default, Deserialize)]
struct Staged {
    batches: Vec<Batch>,
    corrupt: Vec<(usize, Corruption)>,
}

/// The lines that start in one range of one file.
#[derive(Deserialize)]
struct Batch {
    file: OldFile,
    range: Range<u64>,
    /// Each part that has lines here, with the offset of its first.
    parts: Vec<(usize, u64)>,
    /// The offsets of lines that ended their part with no line end.
    #[serde(default)]
    unended: Vec<u64>,
}

#[derive(Deserialize)]
struct OldFile {
    #[serde(flatten)]
    file: File,
    /// A checksum, or the ETag of a copy.
    seal: Value,
}

#[derive(Deserialize)]
struct Summary {
    /// For each batch, the parts that have lines in it.
    batches: Vec<Vec<(usize, Counts)>>,
    parts: Vec<PartTally>,
    losers: RowSet,
}

fn folder(generation: &Generation) -> String {
    format!("_state/generations/{}/", generation.id)
}

impl Migration<'_> {
    async fn read<T: DeserializeOwned>(&self, name: String) -> Result<Option<T>> {
        unless_damaged(self.old_work.read(&name).await)
    }

    pub(super) async fn old_layout(&self, generation: &Generation) -> Result<OldLayout> {
        let name = format!("{}parts-{}.json", folder(generation), generation.fingerprint.as_str());
        let mut layout: Value = self.read(name).await?.unwrap_or_default();
        convert_place(&mut layout);
        Ok(serde_json::from_value(layout).unwrap_or_default())
    }

    pub(super) async fn save_layout(&self, generation: &mut Generation, old: OldLayout) -> Result<Layout> {
        let layout = Layout { inherited: old.inherited, ..Layout::of_parts(old.parts, old.place) };
        generation.path = layout.place.path(&layout.parts);
        generation.layout = self.work.save(generation.id, "layout", &layout).await?;
        Ok(layout)
    }

    /// Gives a checked generation its catalog. If its files are damaged, its catalog is one that does not exist.
    pub(super) async fn bring_over(&self, generation: &mut Generation) -> Result<()> {
        let layout = self.save_layout(generation, self.old_layout(generation).await?).await?;
        let (folder, rules) = (folder(generation), &generation.recipe.rules.rules().shaping);
        generation.catalog = Some(format!("{folder}summary.json"));
        let Some((segments, losers)) = self.segments_in(&folder).await? else { return Ok(()) };
        let parts =
            0..segments.iter().flat_map(|it| &it.tally).map(|it| it.part + 1).fold(layout.parts.len(), usize::max);
        let piece = Piece { parts, segments, copies: copies(generation, &layout), ..Piece::default() };
        let mut catalog = Catalog::of(vec![piece], rules);
        if rules.has_lists() {
            let groups = self.segments_in(&format!("{folder}groups/")).await?;
            // Without them it is bad, or damaged. It must not pass for one that has no reports.
            let lost = Bundle { entries: format!("{folder}groups/summary.json"), count: 1, ..Bundle::default() };
            catalog.lists =
                groups.map_or(vec![lost], |(groups, _)| groups.into_iter().flat_map(|it| it.outputs).collect());
        } else {
            catalog.losers = losers;
        }
        catalog.batches = catalog::cut(catalog.reports(), |bytes| Sizes::USUAL.batch(bytes));
        let index = unless_damaged(StoredRows::of_reports(self.work, &catalog).index(LetterCase::Matters).await)?;
        generation.contents = index.map(|it| Contents { samples: it.sample_names() });
        generation.catalog = Some(self.work.save(generation.id, "catalog", &catalog).await?);
        Ok(())
    }

    /// Also returns the losers. A generation that was only compared with had no rows left.
    async fn segments_in(&self, folder: &str) -> Result<Option<(Vec<Segment>, RowSet)>> {
        let Some(Summary { batches, mut parts, losers }) = self.read(format!("{folder}summary.json")).await? else {
            return Ok(None);
        };
        let staged: Staged = self.read(format!("{folder}batches.json")).await?.unwrap_or_default();
        let lost = || File { name: format!("{folder}batches.json"), ..File::default() };
        // A part's rejected lines are numbered from its start, so they go with its first segment.
        let mut tally = |(part, counts): (usize, Counts)| PartTally {
            part,
            counts,
            ..parts.get_mut(part).map(std::mem::take).unwrap_or_default()
        };
        let segment = |(number, counts): (usize, Vec<(usize, Counts)>)| {
            let bundle = Bundle {
                by_endpoint: Default::default(),
                filtered: 0,
                inputs: None,
                bodies: staged.batches.get(number).map_or_else(lost, |it| it.file.file.clone()),
                entries: format!("{folder}index/{number}"),
                count: counts.iter().map(|(_, it)| it.accepted).sum(),
                bytes: staged.batches.get(number).map_or(0, |it| it.range.end - it.range.start),
            };
            Segment { outputs: vec![bundle], tally: counts.into_iter().map(&mut tally).collect(), ..Segment::default() }
        };
        Ok(Some((batches.into_iter().enumerate().map(segment).collect(), losers)))
    }

    /// Builds a generation that was staged and not yet checked. `None` if its files are damaged.
    pub(super) async fn build_from_staged(
        &self,
        generation: &mut Generation,
        is_public_already: bool,
    ) -> Result<Option<Phase>> {
        let layout = self.save_layout(generation, self.old_layout(generation).await?).await?;
        let staged = self.read::<Staged>(format!("{}batches.json", folder(generation))).await?;
        let Some(Staged { batches, corrupt }) = staged.filter(|_| layout.parts.len() as u64 == generation.totals.parts)
        else {
            return Ok(None);
        };
        let mut piece =
            Piece { parts: 0..layout.parts.len(), copies: copies(generation, &layout), corrupt, ..Piece::default() };
        for batch in &batches {
            let Some(segment) = unless_damaged(self.check(generation, batch).await)? else { return Ok(None) };
            piece.segments.push(segment);
        }
        generation.warnings.retain(|warning| matches!(warning, Warning::Data(DataWarning::Ignored { .. })));
        self.build(generation, &layout, Some(vec![piece]), is_public_already).await.map(Some)
    }

    async fn check(&self, generation: &Generation, batch: &Batch) -> Result<Segment> {
        let (OldFile { file, seal }, rules) = (&batch.file, &generation.recipe.rules.rules());
        let mut lines = match (self.work.open(file).await?, seal["checksum"].as_u64()) {
            (Body::Stored(blob), None) => Lines::starting_in(&blob, batch.range.clone(), rules.reading.max_line_bytes),
            (body, checksum) => {
                let bytes = body.bytes(0..file.size).await?;
                if checksum.is_some_and(|it| it != xxh3_64(&bytes)) {
                    return Err(self.old_work.damaged(&file.name));
                }
                Lines::new(Body::Held(bytes).stream(0..file.size).err_into().boxed(), rules.reading.max_line_bytes)
            }
        };
        let mut builder = SegmentBuilder::new(rules, &NONE_WITHDRAWN, None, true);
        while let Some(line) = lines.next().await? {
            let part = batch.parts.iter().rfind(|(_, start)| *start <= line.offset).map_or(0, |(part, _)| *part);
            let lacks_line_end = lines.lacks_final_end() || batch.unended.contains(&line.offset);
            let row = line.text.filter(|text| text != TOO_LONG);
            if batch.range.contains(&line.offset) {
                builder.add_row(part, &Record { offset: Some(line.offset), lacks_line_end, ..row.into() });
            }
        }
        Segment::save(self.work, generation.id, builder.take(), Some(file), &Default::default()).await
    }
}

/// Format 2 kept the parts as upstream wrote them if they were JSON files in one folder.
fn copies(generation: &Generation, layout: &Layout) -> Vec<(usize, String)> {
    let parts = (0..layout.parts.len()).filter(|_| Layout::is_flat_json(&layout.parts, &layout.place));
    parts.map(|part| (part, format!("{}copies/{part}", folder(generation)))).collect()
}
