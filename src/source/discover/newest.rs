//! Finds the newest of the folders or files that a `*` stands for.

use super::folder::is_hidden;
use super::listing;
use super::survey::{NotReady, Survey};
use crate::source::Result;
use crate::source::formats::format::{Format, has_no_ending, is_a_part_if_alone, is_named_like_a_part};
use crate::source::handle::Source;
use crate::storage::{Time, split_path};

impl Source {
    /// Goes through what fits the wildcards from the greatest name down, and stops at the first that is due.
    pub(in crate::source) async fn survey_newest(&self, due_until: Time) -> Result<Survey> {
        // Each with how many wildcards are left below it. The greatest name is last.
        let mut to_visit = vec![(String::new(), self.wildcards)];
        let (mut not_ready, mut not_due, mut now) = (Vec::new(), None, Time::default());
        let (mut unsettled, mut passed_over) = (None::<Survey>, None);
        while let Some((path, wildcards)) = to_visit.pop() {
            if wildcards > 0 {
                let listing = listing::list(&self.storage, &path, "", false).await?;
                let files = listing.blobs.iter().map(|file| (&file.name, ""));
                let files =
                    files.filter(|(name, _)| wildcards == 1 && (Format::of(name).is_some() || has_no_ending(name)));
                let mut entries: Vec<_> = listing.folders.iter().map(|name| (name, "/")).chain(files).collect();
                entries.retain(|(name, _)| !is_hidden(name));
                let is_sure = |(name, slash): &(&String, &str)| {
                    !slash.is_empty() || is_named_like_a_part(name) || has_no_ending(name)
                };
                let has_sure_data = entries.iter().any(is_sure);
                entries.retain(|entry| is_sure(entry) || (!has_sure_data && is_a_part_if_alone(entry.0)));
                entries.sort();
                to_visit.extend(entries.iter().map(|(name, slash)| (format!("{path}{name}{slash}"), wildcards - 1)));
                now = listing.now;
                continue;
            }
            let survey = match split_path(&path) {
                (folder, "") => Some(self.survey_folder(folder, due_until).await?),
                (folder, name) => self.survey_file(folder, name).await?.filter(|it| it.problem.is_none()),
            };
            let Some(mut survey) = survey else { continue };
            survey.fingerprint = survey.fingerprint.in_folder(&survey.place.folder);
            survey.newer_settles_in = unsettled.as_ref().and_then(Survey::settles_in);
            if survey.signal.as_ref().is_ok_and(|signal| signal.time <= due_until) {
                return Ok(Survey { passed_over, ..survey });
            }
            // A folder of other files, such as logs, is no data.
            let why = Some(survey.signal.clone().err().unwrap_or(NotReady::NotDue))
                .filter(|why| !matches!(why, NotReady::NoMarkerOrPart(_)));
            passed_over = passed_over.or(why.map(|why| (self.storage.address(&path), why)));
            match &survey.signal {
                Ok(_) => not_due = Some(survey),
                Err(NotReady::Unsettled { .. }) => unsettled = unsettled.or(Some(survey)),
                Err(_) => not_ready.push(survey.place),
            }
        }
        let signal = Err(NotReady::NoFolder(not_ready.len() as u64));
        let place = not_ready.into_iter().next().unwrap_or_default();
        Ok(not_due.or(unsettled).unwrap_or(Survey { signal, place, ..Survey::empty(now) }))
    }
}
