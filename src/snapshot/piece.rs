//! A [`Piece`] is what one share of the source gives. It never changes, so a later snapshot can take it over unread.

use std::collections::BTreeMap;
use std::ops::Range;

use futures::future::try_join_all;
use serde::{Deserialize, Serialize};

use super::entries::{Bundled, Entries};
use super::segment_builder::BuiltSegment;
use super::tally::Tally;
use super::totals::EndpointSize;
use crate::mapping::MemberUsage;
use crate::source::Corruption;
use crate::work::{File, Result, WorkArea};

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
    pub async fn save(work: &WorkArea, epoch: u64, built: BuiltSegment, in_place: Option<&File>) -> Result<Self> {
        let BuiltSegment { tally, outputs, member_usage, profile } = built;
        let outputs = try_join_all(outputs.into_iter().map(|it| Bundle::save(work, epoch, it, in_place)));
        let profile = try_join_all(profile.iter().map(|it| work.save(epoch, "profile", it)));
        let (outputs, mut profile) = futures::try_join!(outputs, profile)?;
        Ok(Self { outputs, tally, member_usage, profile: profile.pop() })
    }
}

impl Bundle {
    pub async fn save(work: &WorkArea, epoch: u64, bundled: Bundled, in_place: Option<&File>) -> Result<Self> {
        let Bundled { bodies, entries, count, bytes, filtered } = bundled;
        if count == 0 {
            return Ok(Self { filtered, ..Self::default() });
        }
        let save_bodies = async {
            match in_place.filter(|_| bodies.is_empty()) {
                Some(file) => Ok(file.clone()),
                None => work.save_bytes(epoch, "jsonl", bodies).await,
            }
        };
        let (bodies, entries) = futures::try_join!(save_bodies, work.save_sealed(epoch, "entries", &entries))?;
        Ok(Self { bodies, entries, count, bytes, filtered, by_endpoint: BTreeMap::new() })
    }

    pub async fn load_entries(&self, work: &WorkArea) -> Result<Entries> {
        if self.count == 0 { Ok(Entries::default()) } else { work.load_sealed(&self.entries).await.map(Entries) }
    }
}
