//! A [`Piece`] is what one share of the source gives. It never changes, so a later snapshot can take it over unread.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use futures::future::try_join_all;
use serde::{Deserialize, Serialize};

use super::entries::{Bundled, Entries};
use super::segment_builder::BuiltSegment;
use super::tally::Tally;
use super::totals::EndpointSize;
use crate::mapping::MemberUsage;
use crate::source::Corruption;
use crate::work::{File, Result, WorkArea, data};

const BODIES: &str = "jsonl";
const ENTRIES: &str = "entries";

/// A file of bodies, and one of their entries. If there are none, it has no files.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Bundle {
    pub bodies: File,
    pub entries: String,
    pub count: u64,
    /// The size of the bodies.
    pub bytes: u64,
    /// The rows that the endpoint's own `Where` has left out.
    #[serde(default)]
    pub filtered: u64,
    /// For a bundle of lists, what it has of each endpoint.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub by_endpoint: BTreeMap<usize, EndpointSize>,
    /// For a bundle of lists, a digest of the items and rules that they were made from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inputs: Option<u64>,
}

/// Bundles that are stored already, by what their entries' file is named for. Equal entries stand for equal bodies.
#[derive(Default)]
pub struct Reusable(HashMap<String, Bundle>);

impl Reusable {
    pub fn of<'a>(bundles: impl IntoIterator<Item = &'a Bundle>) -> Self {
        let with_own_bodies = bundles.into_iter().filter(|it| it.bodies.name.ends_with(BODIES));
        Self(with_own_bodies.filter_map(|it| Some((it.entries.rsplit_once('-')?.1.to_owned(), it.clone()))).collect())
    }
}

/// As many lines as are held in memory at once.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Segment {
    /// For each endpoint, its reports or the items of its lists.
    pub outputs: Vec<Bundle>,
    pub tally: Tally,
    #[serde(rename = "sightings")]
    pub member_usage: Vec<MemberUsage>,
    /// The name of its profile. That has a file of its own, so that a catalog of wide rows stays small.
    pub profile: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Piece {
    /// `None` if it must not be taken over.
    pub inputs: Option<Inputs>,
    /// A piece knows each part by its place in the layout.
    pub parts: Range<usize>,
    pub segments: Vec<Segment>,
    /// The parts as upstream wrote them, if the top level is to get copies.
    pub copies: Vec<(usize, String)>,
    pub corrupt: Vec<(usize, Corruption)>,
    /// Each header that no needed member vouches for, with the first part that has it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub guessed_headers: Vec<(usize, Vec<String>)>,
}

/// All that a piece was made from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Inputs {
    pub first_part: String,
    /// A hash of the parts, the rules and the reader's version. Pieces that are ranges of one part have the same.
    pub digest: String,
}

impl Piece {
    /// This piece, for a layout in which its parts start at `first_part`.
    pub fn moved_to(&self, first_part: usize) -> Self {
        let mut piece = Self { parts: first_part..first_part + self.parts.len(), ..self.clone() };
        let tallied = piece.segments.iter_mut().flat_map(|it| &mut it.tally).map(|it| &mut it.part);
        let copied = piece.copies.iter_mut().map(|(part, _)| part);
        let with_header = piece.guessed_headers.iter_mut().map(|(part, _)| part);
        tallied.chain(copied).chain(with_header).for_each(|part| *part = *part - self.parts.start + first_part);
        piece
    }
}

impl Segment {
    /// `in_place` is the file that the rows lie in, if the builder has left them there.
    pub async fn save(
        work: &WorkArea,
        epoch: u64,
        built: BuiltSegment,
        in_place: Option<&File>,
        reusable: &Reusable,
    ) -> Result<Self> {
        let BuiltSegment { tally, outputs, member_usage, profile } = built;
        let outputs = try_join_all(outputs.into_iter().map(|it| Bundle::save(work, epoch, it, in_place, reusable)));
        let profile = try_join_all(profile.iter().map(|it| work.save(epoch, "profile", it)));
        let (outputs, mut profile) = futures::try_join!(outputs, profile)?;
        Ok(Self { outputs, tally, member_usage, profile: profile.pop() })
    }
}

impl Bundle {
    pub async fn save(
        work: &WorkArea,
        epoch: u64,
        bundled: Bundled,
        in_place: Option<&File>,
        reusable: &Reusable,
    ) -> Result<Self> {
        let Bundled { bodies, entries, count, bytes, filtered } = bundled;
        if count == 0 {
            return Ok(Self { filtered, ..Self::default() });
        } else if let Some(same) =
            reusable.0.get(&data::ending_for(&entries, ENTRIES)).filter(|it| (it.count, it.bytes) == (count, bytes))
        {
            return Ok(Self {
                bodies: same.bodies.clone(),
                entries: same.entries.clone(),
                count,
                bytes,
                filtered,
                ..Self::default()
            });
        }
        let save_bodies = async {
            match in_place.filter(|_| bodies.is_empty()) {
                Some(file) => Ok(file.clone()),
                None => work.save_bytes(epoch, BODIES, bodies).await,
            }
        };
        let (bodies, entries) = futures::try_join!(save_bodies, work.save_sealed(epoch, ENTRIES, &entries))?;
        Ok(Self { bodies, entries, count, bytes, filtered, ..Self::default() })
    }

    pub async fn load_entries(&self, work: &WorkArea) -> Result<Entries> {
        if self.count == 0 { Ok(Entries::default()) } else { work.load_sealed(&self.entries).await.map(Entries) }
    }
}
