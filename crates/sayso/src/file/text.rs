//! A file's text, whole or a piece at a time.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Take};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sayso_policy::{Problem, Span};

use crate::limits;

/// Disks and programs' buffers work in multiples of this, so a save that fails or is killed ends at one.
const BLOCK_BYTES: u64 = 4096;

/// Whole lines of a file, each ended by a line feed alone.
#[derive(Debug)]
pub(super) struct Text {
    pub(super) name: Arc<str>,
    pub(super) path: PathBuf,
    pub(super) text: String,
    /// How many lines the file has before these.
    pub(super) lines_before: usize,
}

impl Text {
    pub(super) fn new(path: &Path, mut text: String, lines_before: usize) -> Self {
        if lines_before == 0 {
            text.drain(..text.len() - sayso_policy::without_byte_order_mark(&text).len());
        }
        // With a bare CR ending its lines, a file that starts with a comment would be all comment.
        if text.contains('\r') {
            text = text.replace("\r\n", "\n").replace('\r', "\n");
        }
        Self { name: path.display().to_string().into(), path: path.into(), text, lines_before }
    }

    /// Other text, as if it stood in the same file.
    pub(super) fn with(&self, text: String) -> Self {
        Self { name: Arc::clone(&self.name), path: self.path.clone(), text, lines_before: 0 }
    }

    /// The whole of one of its lines, counted from 1.
    pub(super) fn line(&self, line: usize) -> Span {
        Span { file: self.name.clone(), line: self.lines_before + line, column: 1, length: usize::MAX }
    }
}

pub(super) fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

pub(super) fn lines_in(text: &str) -> usize {
    memchr::memchr_iter(b'\n', text.as_bytes()).count()
}

pub(super) struct Reader {
    pub(super) path: PathBuf,
    input: Take<BufReader<File>>,
    lines_read: usize,
}

impl Reader {
    pub(super) fn open(path: &Path) -> Result<Self, Problem> {
        let input = BufReader::new(File::open(path).map_err(|error| unreadable(path, &error))?);
        Ok(Self { path: path.into(), input: input.take(limits::FILE_BYTES + 1), lines_read: 0 })
    }

    /// This many bytes, and the rest of the line that they end in. It is empty at the end of the file.
    pub(super) fn next(&mut self, bytes: u64) -> Result<Text, Problem> {
        let (mut read, name) = (Vec::new(), self.path.display());
        let ended = (&mut self.input).take(bytes).read_to_end(&mut read);
        ended
            .and_then(|_| self.input.read_until(b'\n', &mut read))
            .map_err(|error| unreadable(&self.path, &error))?;
        if self.input.limit() == 0 {
            return Err(Problem::new(format!("`{name}` is larger than {} bytes", limits::FILE_BYTES)));
        }
        if let Some(at) = memchr::memchr(0, &read) {
            let line = self.lines_read + memchr::memchr_iter(b'\n', read.split_at(at).0).count() + 1;
            return Err(Problem::new(format!("`{name}` is not UTF-8 text: line {line} has a NUL byte"))
                .help("save it again as UTF-8; a crash can leave a file so, too"));
        }
        let size = limits::FILE_BYTES + 1 - self.input.limit();
        let ends_within_a_line = read.last().is_some_and(|last| !b"\r\n".contains(last));
        // JSON that is cut short does not parse.
        if ends_within_a_line && size.is_multiple_of(BLOCK_BYTES) && extension(&self.path) != "json" {
            return Err(Problem::new(format!(
                "`{name}` seems cut short: it ends within a line, at {size} bytes"
            ))
            .help("if it is whole, end it with a line break"));
        }
        let not_text = |_| Problem::new(format!("`{name}` is not UTF-8 text")).help("save it again as UTF-8");
        let piece = Text::new(&self.path, String::from_utf8(read).map_err(not_text)?, self.lines_read);
        self.lines_read += lines_in(&piece.text);
        Ok(piece)
    }
}

fn unreadable(path: &Path, error: &io::Error) -> Problem {
    Problem::new(format!("cannot read `{}`: {error}", path.display()))
}
