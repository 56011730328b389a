//! Evaluations, one at a time and in batches.

use std::fmt;
use std::marker::PhantomData;

use hyper::StatusCode;
use sayso::policy::Connection;
use sayso::{Evaluation, EvaluationId, Evaluator, Refusal};
use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::json;
use serde_json::value::RawValue;

use super::wire::{Body, Parts};
use crate::error::{Failure, Reply, raw};
use crate::extract::{parse, parse_object};
use crate::limits;

const ALLOWED: &str = r#"{"decision":true}"#;
/// About how long a deny is.
const ANSWER_BYTES: usize = 256;

pub(super) fn one(mut evaluator: Evaluator<'_>, body: &[u8], connection: Connection<'_>) -> Reply {
    single(&mut evaluator, parse::<Body<'_>>(body)?.parts(), connection)
}

fn single(evaluator: &mut Evaluator<'_>, parts: Parts<'_>, connection: Connection<'_>) -> Reply {
    match evaluator.evaluate(&parts.request(None, connection)??)? {
        Evaluation::Allowed => Ok(raw(StatusCode::OK, ALLOWED)),
        Evaluation::Refused(refusal) => {
            let mut answer = Vec::with_capacity(ANSWER_BYTES);
            write_refusal(&mut answer, &refusal)?;
            Ok(raw(StatusCode::OK, answer))
        }
    }
}

#[derive(Default, Deserialize)]
struct Options {
    evaluations_semantic: Option<Semantic>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Semantic {
    ExecuteAll,
    DenyOnFirstDeny,
    PermitOnFirstPermit,
}

type Batch<'a, Item> = Body<'a, Items<Item>, Options>;

pub(super) fn many(evaluator: Evaluator<'_>, body: &[u8], connection: Connection<'_>) -> Reply {
    if let Ok(batch) = parse::<Batch<'_, Body<'_>>>(body) {
        let items = batch.evaluations.iter().flat_map(|items| &items.0).map(|item| Ok(item.parts()));
        return answer(evaluator, &batch, items, connection);
    }
    // A malformed item fails only its own slot, so read again, and each item by itself.
    let batch: Batch<'_, &RawValue> = parse(body)?;
    let items = batch.evaluations.iter().flat_map(|items| &items.0);
    let items: Vec<_> = items.map(|item| parse_object::<Body<'_>>(item.get().as_bytes())).collect();
    let items =
        items.iter().map(|item| item.as_ref().map(Body::parts).map_err(|bad| Failure::invalid(&bad.message)));
    answer(evaluator, &batch, items, connection)
}

fn answer<'a, Item>(
    mut evaluator: Evaluator<'_>,
    batch: &'a Batch<'a, Item>,
    items: impl Iterator<Item = Result<Parts<'a>, Failure>>,
    connection: Connection<'a>,
) -> Reply {
    let (defaults, count) = (batch.parts(), batch.evaluations.as_ref().map_or(0, |items| items.0.len()));
    if count == 0 {
        return single(&mut evaluator, defaults, connection);
    }
    let stop_at = match batch.options.as_ref().and_then(|options| options.evaluations_semantic) {
        None | Some(Semantic::ExecuteAll) => None,
        Some(Semantic::DenyOnFirstDeny) => Some(false),
        Some(Semantic::PermitOnFirstPermit) => Some(true),
    };
    let mut answer = Vec::with_capacity(count * ANSWER_BYTES);
    answer.extend_from_slice(br#"{"evaluations":["#);
    for item in items {
        let request = item.and_then(|item| item.or(defaults).request(None, connection)?);
        let evaluation = request.and_then(|request| Ok(evaluator.evaluate(&request)?));
        match &evaluation {
            Ok(Evaluation::Allowed) => answer.extend_from_slice(ALLOWED.as_bytes()),
            Ok(Evaluation::Refused(refusal)) => write_refusal(&mut answer, refusal)?,
            Err(Failure { status, message, .. }) => {
                let error = json!({"status": status.as_u16(), "message": message});
                serde_json::to_writer(&mut answer, &json!({"decision": false, "context": {"error": error}}))?;
            }
        }
        answer.push(b',');
        if stop_at == Some(matches!(evaluation, Ok(Evaluation::Allowed))) {
            break;
        }
    }
    answer.pop();
    answer.extend_from_slice(b"]}");
    Ok(raw(StatusCode::OK, answer))
}

fn write_refusal(answer: &mut Vec<u8>, refusal: &Refusal<'_>) -> serde_json::Result<()> {
    #[derive(Serialize)]
    struct Denied<'a> {
        decision: bool,
        context: Context<'a>,
    }
    /// `id` and `reason_admin` are LumoAuth's names; `evaluation_id` and `reason` are the standard's.
    #[derive(Serialize)]
    struct Context<'a> {
        id: EvaluationId,
        evaluation_id: EvaluationId,
        reason: &'a str,
        reason_admin: English<'a>,
        #[serde(skip_serializing_if = "Option::is_none")]
        reason_user: Option<English<'a>>,
    }
    #[derive(Serialize)]
    struct English<'a> {
        en: &'a str,
    }
    let Refusal { id, reason, message, ref detail } = *refusal;
    let (reason_admin, reason_user) = (English { en: detail }, message.map(|en| English { en }));
    let context = Context { id, evaluation_id: id, reason, reason_admin, reason_user };
    serde_json::to_writer(answer, &Denied { decision: false, context })
}

/// A batch's items. Reading stops at the limit, before the rest can take up memory.
struct Items<T>(Vec<T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Items<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(UpToTheLimit(PhantomData))
    }
}

struct UpToTheLimit<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for UpToTheLimit<T> {
    type Value = Items<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of evaluations")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Items<T>, A::Error> {
        let mut items = Vec::with_capacity(limits::BATCH);
        while let Some(item) = list.next_element()? {
            if items.len() == limits::BATCH {
                return Err(Error::custom(format!("a batch has at most {} evaluations", limits::BATCH)));
            }
            items.push(item);
        }
        Ok(Items(items))
    }
}
