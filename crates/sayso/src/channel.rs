//! A destination's settings, checked and ready to send with. No error or debug output quotes them.

use std::fmt;

use aws_lc_rs::hmac;
use base64::prelude::{BASE64_STANDARD, Engine};
use sayso_policy::{Destination, Secret};
use url::Url;

use crate::{Error, Result};

/// How to reach one of the policy file's `notices`.
#[derive(Clone)]
pub struct Channel {
    url: Url,
    /// `None` for Slack, whose URL is its only secret.
    key: Option<hmac::Key>,
}

impl fmt::Debug for Channel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Channel(..)")
    }
}

impl Channel {
    pub(crate) fn of(to: &Destination) -> Result<Self> {
        let fault = |what: &str| Error::invalid(format!("the notice `{}` {what}", to.name));
        let reveal = |secret: &Secret| {
            let unfilled = "names a variable, which the server does not read; `sayso apply` fills it in";
            secret.reveal().map(|text| text.trim().to_owned()).ok_or_else(|| fault(unfilled))
        };
        let url = to.slack.as_ref().or(to.webhook.as_ref()).map(reveal).transpose()?;
        let url =
            url.and_then(|url| Url::parse(&url).ok()).filter(|url| matches!(url.scheme(), "https" | "http"));
        let key = to.secret.as_ref().map(|secret| {
            let key = reveal(secret)?.strip_prefix("whsec_").and_then(|key| BASE64_STANDARD.decode(key).ok());
            let key = key.filter(|key| (24..=64).contains(&key.len()));
            let key =
                key.ok_or_else(|| fault("needs a `secret` of `whsec_` and 24 to 64 bytes in base64"))?;
            Ok::<_, Error>(hmac::Key::new(hmac::HMAC_SHA256, &key))
        });
        Ok(Self { url: url.ok_or_else(|| fault("needs an https URL"))?, key: key.transpose()? })
    }

    /// Where to post. Keep it out of logs and pages.
    pub fn url(&self) -> &Url {
        &self.url
    }

    /// Whether it is a Slack incoming webhook.
    pub fn is_slack(&self) -> bool {
        self.key.is_none()
    }

    /// The `webhook-signature` of Standard Webhooks, for a message sent at this Unix second.
    pub fn signature(&self, id: &str, timestamp: i64, body: &str) -> Option<String> {
        let tag = hmac::sign(self.key.as_ref()?, format!("{id}.{timestamp}.{body}").as_bytes());
        Some(format!("v1,{}", BASE64_STANDARD.encode(tag)))
    }
}
