//! Where people are told that a request waits for them.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::facts::check_label;
use crate::policy::given;
use crate::{Document, Effect, OneOrMany, Policy, Problem};

/// Somewhere to send a notice of each request that waits for a person.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Destination {
    /// Unique among notices. The log and the console show this, and never the URL.
    pub name: String,
    /// The URL of a Slack incoming webhook, or `${VARIABLE}`.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    pub slack: Option<Secret>,
    /// The URL of any other receiver, or `${VARIABLE}`.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    pub webhook: Option<Secret>,
    /// Signs what is sent to `webhook`: `whsec_` and 24 to 64 bytes in base64, or `${VARIABLE}`.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    pub secret: Option<Secret>,
    /// Only the requests that one of these approval policies asks about. By default, all.
    #[serde(default, deserialize_with = "given", skip_serializing_if = "Option::is_none")]
    pub policies: Option<OneOrMany<String>>,
}

/// A setting that is never shown: the value itself, or `${VARIABLE}` for the whole of it.
///
/// Whoever applies the file fills a variable in from their own environment. The server reads none.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected text, such as `${SLACK_WEBHOOK_URL}`")]
#[schemars(with = "String")]
pub enum Secret {
    /// As the file has it.
    Written(String),
    /// After [`Document::fill_secrets`].
    Filled {
        /// Where it came from.
        variable: String,
        /// The secret.
        value: String,
    },
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}

impl Secret {
    /// `None` for a variable that has not been filled in.
    pub fn reveal(&self) -> Option<&str> {
        match self {
            Self::Written(text) => self.variable().is_none().then_some(text),
            Self::Filled { value, .. } => Some(value),
        }
    }

    fn variable(&self) -> Option<&str> {
        let name = match self {
            Self::Written(text) => text.strip_prefix("${")?.strip_suffix('}')?,
            Self::Filled { variable, .. } => variable,
        };
        (!name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_'))
            .then_some(name)
    }
}

impl Destination {
    /// Whether it wants a request that the policies with these names ask about.
    pub fn wants<'a>(&self, mut asking: impl Iterator<Item = &'a str>) -> bool {
        self.policies.as_ref().is_none_or(|wanted| asking.any(|name| wanted.iter().any(|one| one == name)))
    }

    fn secrets(&mut self) -> impl Iterator<Item = (&'static str, &mut Secret)> {
        let all = [("slack", &mut self.slack), ("webhook", &mut self.webhook), ("secret", &mut self.secret)];
        all.into_iter().filter_map(|(key, secret)| Some((key, secret.as_mut()?)))
    }

    /// With a variable's name in place of each secret.
    pub(crate) fn withheld(mut self) -> Self {
        let plain = self.name.to_ascii_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        for (key, secret) in self.secrets() {
            let made_up = || format!("NOTICE_{plain}_{}", key.to_ascii_uppercase());
            *secret = Secret::Written(format!("${{{}}}", secret.variable().map_or_else(made_up, Into::into)));
        }
        self
    }

    pub(crate) fn check(&self, policies: &[Policy]) -> Result<(), Problem> {
        check_label("a notice's name", &self.name).map_err(|problem| problem.within("name"))?;
        match (&self.slack, &self.webhook, &self.secret) {
            (Some(_), None, None) | (None, Some(_), Some(_)) => {}
            _ => return Err(Problem::new("a notice needs `slack` alone, or `webhook` with `secret`")),
        }
        let partial = |secret: &Secret| {
            secret.variable().is_none() && secret.reveal().is_some_and(|text| text.contains("${"))
        };
        if let Some((key, _)) = self.clone().secrets().find(|(_, secret)| partial(secret)) {
            return Err(
                Problem::new("a variable must stand for the whole value, as in `${HOOK_URL}`").within(key)
            );
        }
        let asking = || {
            policies
                .iter()
                .filter(|policy| policy.effect == Effect::RequireApproval)
                .map(|policy| &*policy.name)
        };
        let unknown = |wanted: &[String]| match wanted
            .iter()
            .find(|name| asking().all(|known| known != *name))
        {
            Some(name) => Err(Problem::unknown("approval policy", name, asking())),
            None if wanted.is_empty() => Err(Problem::new("`policies` is empty, so nothing would be sent")),
            None => Ok(()),
        };
        self.policies.as_deref().map_or(Ok(()), unknown).map_err(|problem| problem.within("policies"))
    }
}

impl Document {
    /// Fills in the variables that its notices name. Give it the environment of whoever applies it.
    pub fn fill_secrets(&mut self, lookup: impl Fn(&str) -> Option<String>) -> Result<(), Problem> {
        for (_, secret) in self.notices.iter_mut().flat_map(Destination::secrets) {
            if let Some(variable) = secret.variable().filter(|_| secret.reveal().is_none()) {
                let value = lookup(variable).ok_or_else(|| {
                    Problem::new(format!("a notice needs the variable {variable}, which is not set"))
                })?;
                *secret = Secret::Filled { variable: variable.into(), value };
            }
        }
        Ok(())
    }
}
