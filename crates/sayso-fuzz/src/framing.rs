//! The gateway's JSON-RPC, lines and server-sent events.

use serde_json::{Value, json};

use crate::events::Events;
use crate::json::{Quoted, for_action, raw};
use crate::lines::{Line, Lines};
use crate::message::{Message, Received};

/// What is passed on is one line, and says to a plain parser what the gateway decided on.
pub(crate) fn rpc(bytes: &[u8]) {
    let parts = match Received::parse(bytes) {
        Received::One(one) => vec![one],
        Received::Batch(all) => all,
    };
    let sent = serde_json::from_slice::<Value>(bytes).ok();
    for (at, part) in parts.iter().enumerate() {
        let (Ok(message) | Err(message)) = part;
        let line = one_line(message);
        if part.is_err() || message.is_response() {
            continue;
        }
        assert!(matches!(Received::parse(&line), Received::One(Ok(_))));
        let passed: Value = serde_json::from_slice(&line).unwrap();
        assert_eq!(passed["method"], message.method);
        if let Some(sent) = sent.as_ref().map(|sent| sent.get(at).unwrap_or(sent)) {
            let params = |of: &Value| of["params"].as_object().cloned().unwrap_or_default();
            assert_eq!((&passed["id"], params(&passed)), (&sent["id"], params(sent)));
        }
        let mut edited = message.params.clone();
        if edited.edit(&["_meta"], |meta| meta.set("added", &1)).is_some() {
            let mut expected = passed["params"].clone();
            expected["_meta"]["added"] = 1.into();
            assert_eq!(serde_json::from_str::<Value>(raw(&edited).get()).unwrap(), expected);
        }
        if let Some(arguments) = message.params.raw("arguments") {
            let mut quoted = Quoted::default();
            let Ok(decided) = for_action(arguments, &mut quoted) else { continue };
            assert!(!quoted.numbers.is_empty() || decided == passed["params"]["arguments"]);
        }
    }
    Message::from_server(bytes).iter().for_each(|message| _ = one_line(message));
}

fn one_line(message: &Message) -> Vec<u8> {
    let line = message.framed("", "");
    assert!(!line.contains(&b'\n') && !line.contains(&b'\r'));
    let again: Vec<_> = Message::from_server(&line).iter().map(|again| again.framed("", "")).collect();
    assert_eq!(json!(again), json!([line]), "{}", String::from_utf8_lossy(&line));
    line
}

/// The first byte is the size of the pieces in which the rest arrives.
fn size_and_stream(bytes: &[u8]) -> Option<(usize, &[u8])> {
    bytes.split_first().map(|(size, stream)| (usize::from(size % 32) + 1, stream))
}

/// A stream gives the same events however it is cut, and whichever line ends it has.
pub(crate) fn events(bytes: &[u8]) {
    let Some((size, stream)) = size_and_stream(bytes) else { return };
    let read = |stream: &[u8], size| {
        let mut events = Events::default();
        let data: Vec<_> = stream.chunks(size).flat_map(|piece| events.feed(piece).unwrap()).collect();
        (data, events.last_id, events.retry)
    };
    let whole = read(stream, usize::MAX);
    assert_eq!(read(stream, size), whole);
    if let Ok(text) = str::from_utf8(stream) {
        assert_eq!(read(text.replace("\r\n", "\n").replace('\r', "\n").as_bytes(), size), whole);
    }
}

/// A stream gives the lines that a plain split does, and no part of one that is too long.
pub(crate) fn lines(bytes: &[u8]) {
    const LIMIT: usize = 16;
    let Some((size, stream)) = size_and_stream(bytes) else { return };
    let expected = stream.split(|byte| *byte == b'\n').map(|line| Some(line).filter(|it| it.len() <= LIMIT));
    let expected = expected.map(|line| line.map(|line| line.trim_ascii().to_vec()));
    let expected: Vec<_> = expected.filter(|line| line.as_ref().is_none_or(|it| !it.is_empty())).collect();

    let (mut writer, reader) = tokio::io::duplex(size);
    let write = async move { tokio::io::AsyncWriteExt::write_all(&mut writer, stream).await.unwrap() };
    let read = async {
        let (mut lines, mut found) = (Lines::new(reader, LIMIT), Vec::new());
        while let Some(line) = lines.next().await {
            found.push(match line {
                Line::Whole(line) => Some(line.trim_ascii().to_vec()),
                Line::TooLong => None,
            });
        }
        found
    };
    assert_eq!(crate::block_on(async { tokio::join!(write, read).1 }), expected);
}
