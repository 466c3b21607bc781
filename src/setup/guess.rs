//! All that is ever guessed about a table. It is done once, and each result becomes a setting, so that a run need not guess.

use serde_json::json;

use super::choices::Choices;
use super::proposal::{likely_keys, propose};
use super::sample::Sample;
use super::scan::Scan;
use super::table::Table;
use crate::json::ORIGINAL_KEY;
use crate::json::written::DecimalMark;
use crate::mapping::{NONE_WITHDRAWN, Rules};
use crate::source::{ReadOptions, TableHead};
use crate::text::counted;
use crate::{runtime, settings};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Setting(#[from] settings::Error),
    #[error(transparent)]
    Job(#[from] runtime::Error),
    #[error("there are no rows to choose settings from: {0}")]
    NoRows(String),
    #[error(
        "no member gives each of the first rows a name of its own (tried: {}); name them by several, \
         as in --name '{{a}}/{{b}}.json', or by one with --key and --set Duplicates=group",
        .0.join(", ")
    )]
    NoKey(Vec<String>),
    #[error("--key {0} does not give each of the first rows a name; choose a member that every row has")]
    KeyLacking(String),
    #[error("the source is one document with several arrays of objects ({}); name the one with the rows by --set Rows=...", .0.join(", "))]
    SeveralArrays(Vec<String>),
    #[error("{0}")]
    OddRow(String),
}

type Result<T> = std::result::Result<T, Error>;

pub struct Guesser<'a> {
    pub table: &'a Table<'a>,
    pub choices: &'a mut Choices,
}

impl Guesser<'_> {
    /// Returns the first rows, as the settings now read them. `address` is the source's.
    pub async fn guess(mut self, address: &str) -> Result<Sample> {
        self.find_rows().await?;
        self.find_meaning_of_id().await?;
        let mut sample = Sample::of(self.table, self.read_options()?).await?;
        let scan = match sample.head.clone() {
            Some(head) => Some(self.scan(&head).await?),
            None => None,
        };
        if scan.is_some() {
            sample = Sample::of(self.table, self.read_options()?).await?;
        }
        self.expect_rows(&sample, address)?;
        if !self.has_names() {
            self.propose_names(&sample)?;
        }
        scan.map(|scan| self.choose_types(&scan)).transpose()?;
        Ok(sample)
    }

    fn rules(&self) -> Result<Rules> {
        Ok(self.choices.read()?.output.rules)
    }

    fn has_names(&self) -> bool {
        self.choices.get("NameTemplate").or(self.choices.get("Endpoints")).is_some()
    }

    fn read_options(&self) -> Result<ReadOptions> {
        let mut options = ReadOptions { wants_clear_header: true, ..self.rules()?.read_options(&NONE_WITHDRAWN) };
        if options.needed.is_empty() || !self.has_names() {
            options.needed = self.choices.get("KeyField").map(str::to_owned).into_iter().collect();
        }
        Ok(options)
    }

    async fn find_rows(&mut self) -> Result<()> {
        if self.choices.get("Rows").is_some() {
            return Ok(());
        }
        match &self.table.arrays_in_documents().await?[..] {
            [] => {}
            [array] => self.choices.decide(
                "Rows",
                array,
                "The source is a document, and the rows are in its one array of objects",
            ),
            several => return Err(Error::SeveralArrays(several.into())),
        }
        Ok(())
    }

    /// `{id}` stands for PackageId, which only NuGet's rows have.
    async fn find_meaning_of_id(&mut self) -> Result<()> {
        let shaping = self.rules()?.shaping;
        let uses_id = shaping.endpoints.iter().flat_map(|it| shaping.name_members(it)).any(|it| it == ORIGINAL_KEY);
        if !(uses_id && self.has_names() && self.choices.get("KeyField").is_none()) {
            return Ok(());
        }
        let options = self.read_options()?;
        let has = async |member: &str| {
            let sample =
                Sample::of(self.table, ReadOptions { needed: vec![member.to_owned()], ..options.clone() }).await;
            sample.is_ok_and(|it| it.has_member(member))
        };
        if !has(ORIGINAL_KEY).await && has("id").await {
            self.choices.decide("KeyField", "id", "{id} stands for the member id");
            self.choices.add("KeyCase", "preserve");
        }
        Ok(())
    }

    async fn scan(&mut self, head: &TableHead) -> Result<Scan> {
        let is_in_a_name = |other: &u8| head.columns.iter().any(|name| name.as_bytes().contains(other));
        if let Some(separator) = head.separator.filter(|_| head.is_guessed && b",;\t|".iter().any(is_in_a_name))
            && self.choices.get("Separator").is_none()
        {
            let word = if separator == b'\t' { "tab".into() } else { char::from(separator).to_string() };
            self.choices.decide(
                "Separator",
                &word,
                "Another separator occurs in the header, but this one splits the rows",
            );
        }
        let has_where = self.choices.get("Where").is_some();
        let mut scan = Scan::of(self.table, &self.rules()?, self.read_options()?, has_where).await?;
        if (1..=scan.whole_rows).contains(&scan.short_rows) && self.choices.get("ShortRows").is_none() {
            let why = format!("The last cells are missing in {}, and count as empty", counted(scan.short_rows, "row"));
            self.choices.decide("ShortRows", "true", why);
            scan = Scan::of(self.table, &self.rules()?, self.read_options()?, has_where).await?;
        }
        scan.odd_row.take().map_or(Ok(scan), |row| Err(Error::OddRow(row.to_string())))
    }

    fn expect_rows(&self, sample: &Sample, address: &str) -> Result<()> {
        let waiting = self.table.waiting().filter(|_| !self.table.lacks_marker());
        Err(Error::NoRows(match (sample.rejections.first(), waiting) {
            _ if !sample.rows.is_empty() => return Ok(()),
            (Some(reason), _) => format!("the first rows of {address} are rejected: {reason}"),
            _ if sample.head.is_some() => format!("{address} has a header and nothing below it"),
            (None, Some(waiting)) => waiting,
            (None, None) => format!("{address} is empty, or has no JSON object among its first rows"),
        }))
    }

    fn propose_names(&mut self, sample: &Sample) -> Result<()> {
        let (rules, key) = (self.rules()?, self.choices.get("KeyField").map(str::to_owned));
        let may_share =
            key.is_some() && self.choices.get("Duplicates").is_some_and(|it| !it.eq_ignore_ascii_case("fail"));
        let members = key.map_or_else(|| likely_keys(sample, &rules), |key| vec![key]);
        let Some(proposal) = propose(sample, &members, &rules, may_share) else {
            return Err(if may_share { Error::KeyLacking(members.concat()) } else { Error::NoKey(members) });
        };
        self.choices.add("NameTemplate", &proposal.template);
        if let Some(key_field) = &proposal.key_field {
            self.choices.add("KeyField", key_field);
            self.choices.add("KeyCase", "preserve");
        }
        Ok(())
    }

    fn choose_types(&mut self, scan: &Scan) -> Result<()> {
        if let Some(mark) = scan.decimal_mark().filter(|_| self.choices.get("DecimalMark").is_none()) {
            let mark = if mark == DecimalMark::Comma { "," } else { "." };
            self.choices.decide("DecimalMark", mark, "The numbers allow only one decimal mark");
        }
        if self.choices.get("Types").is_some() {
            return Ok(());
        }
        let rules = self.rules()?;
        let (types, ambiguous) = (scan.types(&rules), scan.ambiguous_columns(&rules).join(", "));
        if !types.is_empty() {
            self.choices.add("Types", &json!(types).to_string());
            self.choices.notes.push(format!("Cells are published as text, but for these Types: {}.", json!(types)));
        }
        if !ambiguous.is_empty() {
            self.choices.notes.push(format!(
                "The numbers in {ambiguous} could be read in two ways, and stay text. Set DecimalMark and Types."
            ));
        }
        Ok(())
    }
}
