//! Messages on a stream of lines.

use std::io;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};

/// Every session with a program has one.
const BUFFER_BYTES: usize = 16 << 10;

pub(crate) struct Lines<R> {
    reader: BufReader<R>,
    limit: usize,
}

pub(crate) enum Line {
    Whole(Vec<u8>),
    /// It passed the limit, and has been skipped.
    TooLong,
}

impl<R: AsyncRead + Unpin> Lines<R> {
    pub(crate) fn new(reader: R, limit: usize) -> Self {
        Self { reader: BufReader::with_capacity(BUFFER_BYTES, reader), limit }
    }

    /// The next line that is not blank. `None` at the end of the stream, or once it has broken.
    pub(crate) async fn next(&mut self) -> Option<Line> {
        loop {
            let mut line = self.up_to(self.limit + 1).await.ok().filter(|line| !line.is_empty())?;
            if line.len() > self.limit && !line.ends_with(b"\n") {
                while !line.is_empty() && !line.ends_with(b"\n") {
                    line = self.up_to(BUFFER_BYTES).await.ok()?;
                }
                return Some(Line::TooLong);
            }
            if !line.trim_ascii().is_empty() {
                return Some(Line::Whole(line));
            }
        }
    }

    async fn up_to(&mut self, bytes: usize) -> io::Result<Vec<u8>> {
        let mut line = Vec::new();
        (&mut self.reader).take(bytes as u64).read_until(b'\n', &mut line).await.map(|_| line)
    }
}
