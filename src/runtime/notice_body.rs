//! Puts a notice into words, and those into the JSON that the webhook's service asks for.

use indicatif::HumanCount;
use serde_json::{Value, json};

use super::outcome::{Verdict, purpose_in_words};
use crate::release::{Event, Held, Notice, Purpose};
use crate::settings::NoticeFormat;
use crate::text::{counted, inert_in_chat};

/// Discord refuses a longer text, and the other services take at least as much.
const MOST_TEXT_CHARS: usize = 2_000;
const GAP: &str = " ... ";

pub struct NoticeBody {
    text: String,
    state: Value,
    generation: Option<u64>,
    reason: Option<String>,
}

impl NoticeBody {
    pub fn of(Notice { generation, event, .. }: &Notice, destination: &str) -> Self {
        let changes = |written: &u64, deleted: &u64| {
            format!("{} written, {} deleted", HumanCount(*written), HumanCount(*deleted))
        };
        let (state, reason, counts) = match event {
            Event::Held(reasons) => {
                (Verdict::Blocked, Some(Held { number: *generation, reasons: reasons.clone() }.to_string()), None)
            }
            Event::Bad(error) => (Verdict::Failed, Some(error.to_string()), None),
            Event::Refused(refused) => (Verdict::Failed, Some(refused.to_string()), None),
            Event::Published { reports, written, deleted, is_restored } => {
                let purpose = if *is_restored { Purpose::Rollback { last_epoch: 0 } } else { Purpose::Publish };
                let counts = format!("{}, {}", counted(*reports, "report"), changes(written, deleted));
                (Verdict::Published, purpose_in_words(purpose, *generation), Some(counts))
            }
            Event::TakenDown { written, deleted } => {
                (Verdict::Published, purpose_in_words(Purpose::Hide, *generation), Some(changes(written, deleted)))
            }
        };
        let details = Vec::from_iter(reason.iter().chain(&counts).cloned()).join("; ");
        let text = format!("{state}: generation {generation} for {destination}: {details}.");
        Self { text, state: json!(state), generation: Some(*generation), reason }
    }

    pub fn test(destination: &str) -> Self {
        let text = format!("Test: report-fanout can send its notices for {destination} here.");
        Self { text, state: json!("test"), generation: None, reason: None }
    }

    pub fn to_json(&self, format: NoticeFormat) -> Value {
        let Self { state, generation, reason, .. } = self;
        let text = without_middle(inert_in_chat(&self.text));
        let mut plain = json!({ "text": text, "state": state, "generation": generation, "reason": reason });
        match format {
            NoticeFormat::Json => plain,
            NoticeFormat::Slack | NoticeFormat::GoogleChat => json!({ "text": text }),
            NoticeFormat::Discord => json!({ "content": text, "allowed_mentions": { "parse": [] } }),
            // Teams' template posts the card. A flow that someone has made on the same host reads the other members.
            NoticeFormat::Teams => {
                let card = json!({
                    "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
                    "type": "AdaptiveCard",
                    "version": "1.2",
                    "body": [{ "type": "TextBlock", "text": text, "wrap": true }],
                });
                plain["type"] = json!("message");
                plain["attachments"] = json!([{ "contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": null, "content": card }]);
                plain
            }
        }
    }
}

/// A reason ends with the way out, so the middle of a long text is what goes.
fn without_middle(mut text: String) -> String {
    let (starts, kept) = (Vec::from_iter(text.char_indices().map(|(at, _)| at)), (MOST_TEXT_CHARS - GAP.len()) / 2);
    if starts.len() > MOST_TEXT_CHARS {
        text.replace_range(starts[kept]..starts[starts.len() - kept], GAP);
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_fits_discord_also_when_escaping_has_made_it_longer() {
        let body = NoticeBody::test(&"é\u{1b}".repeat(900)).to_json(NoticeFormat::Discord);
        let text = body["content"].as_str().unwrap();
        assert!(text.chars().count() <= 2_000 && text.starts_with("Test:") && text.ends_with(" here."), "{text}");
    }
}
