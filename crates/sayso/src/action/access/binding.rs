//! What a deny and its approval are bound to, and the token that carries that to the submission.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use sayso_policy::{Posed, Request, SUPPORTED_OBLIGATIONS, Subject, WHOLE_CONTEXT, json};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::clock::after;
use crate::state::State;
use crate::{Caller, Code, Error, EvaluationId, Millis, Result, digest, limits};

/// The member of a context that presents an approval.
pub(crate) const APPROVAL: &str = "approval";
/// Members that differ between a deny and its re-evaluation, and so are never bound.
const PASSING: [&str; 4] = [APPROVAL, SUPPORTED_OBLIGATIONS, "time", "current_time"];
const TYPE: &str = "authzen-denial+jwt";

/// What makes a deny requestable.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AccessOffer {
    /// When the deny was decided.
    pub evaluated_at: Millis,
    /// It must be submitted before this.
    pub expires_at: Millis,
    /// To be sent back with it.
    pub binding_token: String,
}

/// The claims of a binding token. Its times are in Unix seconds.
#[derive(Serialize, Deserialize)]
pub(super) struct Binding {
    iss: String,
    aud: String,
    iat: i64,
    exp: i64,
    jti: String,
    pub(super) evaluation_id: String,
    pub(super) binding_context_members: Vec<String>,
    binding_hash: String,
}

impl Caller {
    pub(crate) async fn offer_access(
        &self,
        id: EvaluationId,
        (sent, posed): (&Request<'_>, &Posed<'_, '_>),
        now: Millis,
    ) -> Result<AccessOffer> {
        let members: Vec<String> = posed.approved_context().into_iter().map(Into::into).collect();
        let binding = Binding {
            iss: self.issuer(),
            aud: self.issuer(),
            iat: now.div_euclid(1000),
            exp: after(now, limits::DENIAL).div_euclid(1000),
            jti: id.to_string(),
            evaluation_id: id.to_string(),
            binding_hash: hash(sent, &members)?,
            binding_context_members: members,
        };
        let binding_token = self.sign_jws(TYPE, &binding).await?;
        Ok(AccessOffer { evaluated_at: now, expires_at: binding.exp * 1000, binding_token })
    }
}

impl Binding {
    /// The deny that `token` was issued for, if that was of this very request and has not expired.
    pub(super) fn verify(state: &State, token: &str, sent: &Request<'_>, now: Millis) -> Result<Self> {
        let verified =
            (token.len() <= limits::TOKEN_BYTES).then(|| state.verify_jws::<Self>(TYPE, token)).flatten();
        let (_, binding) =
            verified.ok_or_else(|| unbound("`denial.binding_token` is not one of this organization's"))?;
        if hash(sent, &binding.binding_context_members)? != binding.binding_hash {
            return Err(unbound("the subject, action, resource or context is not the one that was denied"));
        }
        if binding.exp.saturating_mul(1000) <= now {
            return Err(Error::new(Code::ExpiredDenial, "the deny has expired; evaluate again"));
        }
        Ok(binding)
    }
}

pub(super) fn unbound(why: &'static str) -> Error {
    Error::new(Code::InvalidDenialBinding, why)
}

/// A subject, an action or a resource as it is written in an evaluation.
fn part<const N: usize>(names: [(&str, &str); N], properties: Option<&json::Object>) -> json::Object {
    let properties =
        properties.filter(|all| !all.is_empty()).map(|all| ("properties".into(), all.clone().into()));
    names.into_iter().map(|(key, text)| (key.to_owned(), text.into())).chain(properties).collect()
}

pub(super) fn subject(sent: &Request<'_>, properties: Option<&json::Object>) -> json::Object {
    let kind = if sent.as_identity { Subject::IDENTITY } else { sent.subject.kind() };
    part([("type", kind), ("id", sent.subject.id())], properties)
}

/// A request's context, with its input as the member `input`, wherever that was given.
pub(super) fn context<'r>(sent: &Request<'r>) -> Result<Cow<'r, json::Object>> {
    let mut context = sent.context.map(Cow::Borrowed).unwrap_or_default();
    if let Some(input) = sent.input
        && context.to_mut().insert("input".into(), input.clone()).is_some_and(|other| other != *input)
    {
        return Err(Error::invalid("`input` and `context.input` differ, and an approval is of one input"));
    }
    Ok(context)
}

/// The profile's `binding_hash`: of the subject but for its `act`, the action, the resource, and these
/// members of the context.
pub(super) fn hash(sent: &Request<'_>, members: &[impl AsRef<str>]) -> Result<String> {
    let is_bound = |(key, value): &(&String, &Value)| {
        members.iter().any(|member| [key, WHOLE_CONTEXT].contains(&member.as_ref()))
            && !PASSING.contains(&key.as_str())
            && !(*key == "input" && value.is_null())
    };
    let context = context(sent)?;
    let mut properties = sent.subject_properties.cloned().unwrap_or_default();
    properties.remove("act");
    let bound = json!({
        "subject": subject(sent, Some(&properties)),
        "action": part([("name", sent.action)], sent.action_properties),
        "resource": part([("type", sent.resource_type), ("id", sent.resource_id)], sent.resource_properties),
        "context": context.iter().filter(is_bound).map(|(key, value)| (key.clone(), value.clone())).collect::<json::Object>(),
    });
    Ok(URL_SAFE_NO_PAD.encode(Sha256::digest(digest::canonical(&bound)?)))
}
