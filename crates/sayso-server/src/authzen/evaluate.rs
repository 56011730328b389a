//! Evaluations, one at a time and in batches.

use std::fmt;
use std::marker::PhantomData;

use hyper::StatusCode;
use sayso::policy::Connection;
use sayso::{Evaluation, Evaluator};
use schemars::JsonSchema;
use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::json;
use serde_json::value::RawValue;

use super::answer::{ALLOWED, Ids, write};
use super::wire::{Body, Parts};
use crate::error::{Failure, raw};
use crate::extract::{check_literals, parse, parse_object};
use crate::limits;

/// Written by hand, for speed. [`super::described`] has its shape.
type Reply = Result<axum::response::Response, Failure>;

/// About how long a deny is.
const ANSWER_BYTES: usize = 256;

pub(super) async fn one(mut evaluator: Evaluator<'_>, body: &[u8], connection: Connection<'_>) -> Reply {
    single(&mut evaluator, parse::<Body<'_>>(body)?.parts(), connection).await
}

async fn single(evaluator: &mut Evaluator<'_>, parts: Parts<'_>, connection: Connection<'_>) -> Reply {
    match evaluator.answer(&parts.request(None, connection)??).await? {
        Evaluation::Allowed => Ok(raw(StatusCode::OK, ALLOWED)),
        evaluation => {
            let mut answer = Vec::with_capacity(ANSWER_BYTES);
            write(&mut answer, &evaluation, &mut Ids::default())?;
            Ok(raw(StatusCode::OK, answer))
        }
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[schemars(inline)]
pub(super) struct Options {
    evaluations_semantic: Option<Semantic>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
enum Semantic {
    ExecuteAll,
    DenyOnFirstDeny,
    PermitOnFirstPermit,
}

type Batch<'a, Item> = Body<'a, Items<Item>, Options>;

pub(super) async fn many(evaluator: Evaluator<'_>, body: &[u8], connection: Connection<'_>) -> Reply {
    if let Ok(batch) = parse::<Batch<'_, Body<'_>>>(body) {
        let items = batch.evaluations.as_ref().map_or(&[][..], |items| &items.0);
        return answer(evaluator, &batch, items, |item| Ok(item.parts()), connection).await;
    }
    // A malformed item fails only its own slot, so read again, and each item by itself.
    let batch: Batch<'_, &RawValue> = parse_object(body)?;
    let items = batch.evaluations.as_ref().map_or(&[][..], |items| &items.0);
    let place = |item: &&RawValue| item.get().as_ptr().addr() - body.as_ptr().addr();
    let (start, end) =
        (items.first().map_or(0, place), items.last().map_or(0, |last| place(last) + last.get().len()));
    [body.get(..start), body.get(end..)].into_iter().flatten().try_for_each(check_literals)?;
    let items: Vec<_> = items.iter().map(|item| parse::<Body<'_>>(item.get().as_bytes())).collect();
    answer(
        evaluator,
        &batch,
        &items,
        |item| item.as_ref().map(Body::parts).map_err(|bad| Failure::invalid(&bad.message)),
        connection,
    )
    .await
}

async fn answer<'a, Item, Read>(
    mut evaluator: Evaluator<'_>,
    batch: &'a Batch<'a, Item>,
    items: &'a [Read],
    parts: impl Fn(&'a Read) -> Result<Parts<'a>, Failure>,
    connection: Connection<'a>,
) -> Reply {
    let (defaults, count) = (batch.parts(), items.len());
    if count == 0 {
        return single(&mut evaluator, defaults, connection).await;
    }
    let stop_at = match batch.options.as_ref().and_then(|options| options.evaluations_semantic) {
        None | Some(Semantic::ExecuteAll) => None,
        Some(Semantic::DenyOnFirstDeny) => Some(false),
        Some(Semantic::PermitOnFirstPermit) => Some(true),
    };
    let (mut answer, mut ids) = (Vec::with_capacity(count * ANSWER_BYTES), Ids::default());
    answer.extend_from_slice(br#"{"evaluations":["#);
    let (began, mut is_late) = (std::time::Instant::now(), false);
    for (place, item) in items.iter().enumerate() {
        // Reading the clock costs a tenth of a usual decision.
        is_late = is_late || place % 4 == 3 && began.elapsed() > limits::BATCH_TIME;
        let evaluation = match parts(item).and_then(|item| item.or(defaults).request(None, connection)?) {
            Ok(_) if is_late => {
                Err(Failure::new(StatusCode::SERVICE_UNAVAILABLE, "unavailable", "the batch ran out of time"))
            }
            Ok(request) => evaluator.answer(&request).await.map_err(Failure::from),
            Err(malformed) => Err(malformed),
        };
        match &evaluation {
            Ok(evaluation) => write(&mut answer, evaluation, &mut ids)?,
            Err(Failure { status, message, .. }) => {
                let error = json!({"status": status.as_u16(), "message": message});
                serde_json::to_writer(&mut answer, &json!({"decision": false, "context": {"error": error}}))?;
            }
        }
        answer.push(b',');
        if stop_at == Some(matches!(evaluation, Ok(Evaluation::Allowed | Evaluation::Provided(_)))) {
            break;
        }
    }
    answer.pop();
    answer.extend_from_slice(b"]}");
    Ok(raw(StatusCode::OK, answer))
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
