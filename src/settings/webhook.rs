//! `NotifyUrl`, and the service that it belongs to.

use url::Url;

use super::{Error, Result, Values};

/// Whoever has its URL can post to the chat, so that is never shown.
#[derive(Clone)]
pub struct Webhook {
    url: Url,
    pub format: NoticeFormat,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NoticeFormat {
    Json,
    Slack,
    Teams,
    Discord,
    GoogleChat,
}

const FORMATS: [(&str, NoticeFormat); 5] = [
    ("json", NoticeFormat::Json),
    ("slack", NoticeFormat::Slack),
    ("teams", NoticeFormat::Teams),
    ("discord", NoticeFormat::Discord),
    ("google-chat", NoticeFormat::GoogleChat),
];

impl Webhook {
    pub(super) fn read(values: &Values) -> Result<Option<Self>> {
        let format = values.choice("NotifyFormat", &FORMATS)?;
        let Some(text) = values.get("NotifyUrl")? else { return Ok(None) };
        let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| Error::new("NotifyUrl", "holds something that is not an http or https URL"))?;
        Ok(Some(Self { format: format.unwrap_or_else(|| NoticeFormat::of(&url)), url }))
    }

    pub fn expose(&self) -> &Url {
        &self.url
    }
}

impl NoticeFormat {
    fn of(url: &Url) -> Self {
        let host = format!(".{}", url.host_str().unwrap_or_default());
        let is_under = |domains: &[&str]| domains.iter().any(|domain| host.ends_with(&format!(".{domain}")));
        // Slack's other URLs start workflows, whose variables may be any of our members.
        if is_under(&["slack.com", "slack-gov.com"]) && url.path().starts_with("/services/") {
            Self::Slack
        } else if is_under(&["discord.com", "discordapp.com"]) {
            if url.path().trim_end_matches('/').ends_with("/slack") { Self::Slack } else { Self::Discord }
        } else if is_under(&["chat.googleapis.com"]) {
            Self::GoogleChat
        } else if is_under(&["powerplatform.com", "logic.azure.com", "logic.azure.us", "webhook.office.com"]) {
            Self::Teams
        } else {
            Self::Json
        }
    }
}

impl std::fmt::Debug for Webhook {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Webhook").field("format", &self.format).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::NoticeFormat::{self, Discord, GoogleChat, Json, Slack, Teams};

    #[test]
    fn the_host_says_which_service_it_is() {
        for (url, format) in [
            ("hooks.slack.com/services/T/B/x", Slack),
            ("hooks.slack.com/triggers/T/1/x", Json),
            ("discord.com/api/webhooks/1/x?thread_id=2", Discord),
            ("canary.discord.com/api/webhooks/1/x/slack", Slack),
            ("chat.googleapis.com/v1/spaces/A/messages?key=k", GoogleChat),
            ("default1.02.environment.api.powerplatform.com:443/powerautomate/x", Teams),
            ("prod-1.westus.logic.azure.com/workflows/x", Teams),
            ("notdiscord.com/api/webhooks/1/x", Json),
            ("example.org/discord.com", Json),
        ] {
            assert_eq!(NoticeFormat::of(&format!("https://{url}").parse().unwrap()), format, "{url}");
        }
    }
}
