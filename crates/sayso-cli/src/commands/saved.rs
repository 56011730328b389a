//! Reading a policy file, and the files that it names, only when no program is in the middle of saving them.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, bail};
use sayso::file::PolicyFile;

use super::writers::{self, Writer};

/// How long files must stay as they are where a pause in a save would otherwise be taken for its end.
pub(super) const LONG_QUIET: Duration = Duration::from_secs(2);
pub(super) const LOOK_EVERY: Duration = Duration::from_millis(100);
/// How long another program may pause, with a file open for writing, and still count as saving it.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// How long a command waits for a save to end.
const PATIENCE: Duration = Duration::from_secs(10);

/// What tells one version of a file from the next. `None` while there is no such file, and for a pipe.
pub(super) type Stamp = Option<(PathBuf, u64, SystemTime)>;

pub(super) struct Saved {
    pub(super) policy: PathBuf,
    pub(super) paths: Vec<PathBuf>,
    /// Of the files when they were last read. `None` if they were changing just then.
    pub(super) read: Option<Vec<Stamp>>,
}

impl Saved {
    pub(super) fn new(policy: &Path) -> Self {
        Self { policy: policy.into(), paths: vec![policy.into()], read: None }
    }

    /// Reads the files once any save that is under way has ended. It blocks.
    pub(super) fn read_whole(&mut self) -> Result<PolicyFile> {
        let (mut loaded, deadline) = (self.read_now(), Instant::now() + PATIENCE);
        loop {
            // A finished file may be kept open: by a spreadsheet, or by the program that made it and ran this one.
            let is_at_work = |writer: &Writer| {
                is_newer(&stamp(&writer.file), if writer.started_us { LONG_QUIET } else { LONGEST_PAUSE })
            };
            match (writers::at_present(&self.paths).into_iter().find(is_at_work), Instant::now() > deadline) {
                (None, _) if self.is_as_read() => return loaded,
                (None, false) => loaded = self.read_now(),
                (None, true) => bail!("`{}`, or a file that it names, keeps changing", self.policy.display()),
                (Some(_), false) => std::thread::sleep(LOOK_EVERY),
                (Some(Writer { file, process, .. }), true) => bail!(
                    "`{}` may be half-written: process {process} has it open for writing",
                    file.display()
                ),
            }
        }
    }

    pub(super) fn read_now(&mut self) -> Result<PolicyFile> {
        let (started, before) = (SystemTime::now(), self.stamps());
        let loaded = PolicyFile::load(&self.policy);
        // A file's time comes from a coarser clock, so a write just after `started` can seem to be before it.
        let steady = self.stamps() == before;
        self.paths = loaded.as_ref().map_or_else(|error| &error.paths, |file| &file.paths).clone();
        let meanwhile =
            |stamp: &Stamp| stamp.as_ref().is_some_and(|(.., at)| (started..SystemTime::now()).contains(at));
        self.read = Some(self.stamps()).filter(|stamps| steady && !stamps.iter().any(meanwhile));
        Ok(loaded?)
    }

    pub(super) fn is_as_read(&self) -> bool {
        self.read == Some(self.stamps())
    }

    /// Whether one of them has just been emptied, which is how most saves begin.
    pub(super) fn was_emptied(&self) -> bool {
        self.stamps().iter().any(|stamp| matches!(stamp, Some((_, 0, _))) && is_newer(stamp, LONG_QUIET))
    }

    pub(super) fn stamps(&self) -> Vec<Stamp> {
        self.paths.iter().map(|path| stamp(path)).collect()
    }
}

fn stamp(path: &Path) -> Stamp {
    let (real, metadata) =
        (fs::canonicalize(path).ok()?, fs::metadata(path).ok().filter(fs::Metadata::is_file)?);
    Some((real, metadata.len(), metadata.modified().ok()?))
}

fn is_newer(stamp: &Stamp, than: Duration) -> bool {
    stamp.as_ref().is_some_and(|(.., at)| at.elapsed().unwrap_or_else(|ahead| ahead.duration()) < than)
}
