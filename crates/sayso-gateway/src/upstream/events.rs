//! Server-sent events, read as they arrive and within a limit.

use std::time::Duration;

use crate::limits;

/// The state of one stream, which lasts across its reconnections.
#[derive(Default)]
pub(super) struct Events {
    line: Vec<u8>,
    data: Vec<u8>,
    is_other_type: bool,
    after_return: bool,
    id: Option<Vec<u8>>,
    /// The id of the last whole event.
    pub(super) last_id: Option<Vec<u8>>,
    /// How long the server asked to be left before a reconnection.
    pub(super) retry: Option<Duration>,
}

impl Events {
    /// Forgets an event that a connection's end cut short.
    pub(super) fn reconnected(&mut self) {
        *self = Self { last_id: self.last_id.take(), retry: self.retry, ..Self::default() };
    }

    /// The data of each event that these bytes complete. `None` once an event is past the limit.
    pub(super) fn feed(&mut self, mut bytes: &[u8]) -> Option<Vec<Vec<u8>>> {
        let mut complete = Vec::new();
        while !bytes.is_empty() {
            if std::mem::take(&mut self.after_return) {
                bytes = bytes.strip_prefix(b"\n").unwrap_or(bytes);
            }
            let (part, rest) = bytes.split_at(memchr::memchr2(b'\n', b'\r', bytes).unwrap_or(bytes.len()));
            self.line.extend_from_slice(part);
            if self.line.len() + self.data.len() > limits::SERVER_MESSAGE_BYTES {
                return None;
            }
            let Some((end, rest)) = rest.split_first() else { break };
            (self.after_return, bytes) = (*end == b'\r', rest);
            complete.extend(self.end_line());
        }
        Some(complete)
    }

    fn end_line(&mut self) -> Option<Vec<u8>> {
        let line = std::mem::take(&mut self.line);
        if line.is_empty() {
            self.last_id = self.id.take().or(self.last_id.take());
            let (data, is_other_type) =
                (std::mem::take(&mut self.data), std::mem::take(&mut self.is_other_type));
            return (!is_other_type && !data.trim_ascii().is_empty()).then_some(data);
        }
        let mut parts =
            line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).splitn(2, |byte| *byte == b':');
        let (field, value) = (parts.next()?, parts.next().unwrap_or_default());
        let value = value.strip_prefix(b" ").unwrap_or(value);
        match field {
            b"data" => {
                self.data.reserve(value.len() + 1);
                self.data.extend_from_slice(value);
                self.data.push(b'\n');
            }
            b"event" => self.is_other_type = !matches!(value, b"" | b"message"),
            b"id" => self.id = Some(value.into()),
            b"retry" => self.retry = str::from_utf8(value).ok()?.parse().ok().map(Duration::from_millis),
            _ => {}
        }
        None
    }
}
