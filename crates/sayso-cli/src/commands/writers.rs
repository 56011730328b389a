//! Which files a program has written to and not yet closed. Only Linux tells.

use std::fs;
use std::path::{Path, PathBuf};

#[cfg(not(target_os = "linux"))]
pub(super) use self::elsewhere::Writers;
#[cfg(target_os = "linux")]
pub(super) use self::linux::Writers;

/// A process that has a file open for writing.
pub(super) struct Writer {
    pub(super) file: PathBuf,
    pub(super) process: u32,
    /// It is this process, or one above it.
    pub(super) started_us: bool,
}

/// Those of these files' writers that `/proc` shows: the user's own, or for root, all.
/// [`Writers`] is cheaper, and knows of none that began before it.
pub(super) fn at_present(paths: &[PathBuf]) -> Vec<Writer> {
    let files: Vec<_> =
        paths.iter().filter_map(|path| path.canonicalize().ok()).filter(|file| file.is_file()).collect();
    let numbered = |folder: &str| {
        let entries = fs::read_dir(folder).into_iter().flatten();
        entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse::<u32>().ok())
    };
    let parent = |process: &u32| field(format!("/proc/{process}/status"), "PPid:", 10);
    let ours: Vec<_> = std::iter::successors(Some(std::process::id()), parent).take(256).collect();
    let mut writers = Vec::new();
    for process in numbered("/proc") {
        writers.extend(numbered(&format!("/proc/{process}/fd")).filter_map(|descriptor| {
            const WRITES: u32 = 0o3;
            let file = fs::read_link(format!("/proc/{process}/fd/{descriptor}")).ok();
            let file = file.filter(|file| files.contains(file))?;
            let flags = field(format!("/proc/{process}/fdinfo/{descriptor}"), "flags:", 8)?;
            (flags & WRITES != 0).then(|| Writer { file, process, started_us: ours.contains(&process) })
        }));
    }
    writers
}

fn field(file: impl AsRef<Path>, name: &str, radix: u32) -> Option<u32> {
    let text = fs::read_to_string(file).ok()?;
    u32::from_str_radix(text.lines().find_map(|line| line.strip_prefix(name))?.trim(), radix).ok()
}

#[cfg(target_os = "linux")]
mod linux {
    use std::collections::{HashMap, HashSet};
    use std::ffi::OsStr;
    use std::mem::MaybeUninit;
    use std::os::fd::OwnedFd;
    use std::os::unix::ffi::OsStrExt;
    use std::path::{Path, PathBuf};

    use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

    pub(crate) struct Writers {
        /// `None` if the system has none to spare.
        events: Option<OwnedFd>,
        watched: HashMap<i32, PathBuf>,
        unfinished: HashSet<PathBuf>,
    }

    impl Writers {
        pub(crate) fn new() -> Self {
            let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).inspect_err(
                |error| tracing::warn!(%error, "without inotify, a slow save of the policy file cannot be waited for"),
            );
            Self { events: events.ok(), watched: HashMap::new(), unfinished: HashSet::new() }
        }

        /// One of these files that is in the middle of being written. From now on, it watches them.
        pub(crate) fn unfinished(&mut self, paths: &[PathBuf]) -> Option<PathBuf> {
            let (events, mut buffer) = (self.events.as_ref()?, [MaybeUninit::uninit(); 4096]);
            let mut reader = inotify::Reader::new(events, &mut buffer);
            while let Ok(event) = reader.next() {
                // A close may have been lost, and must not be waited for.
                if event.events().contains(ReadFlags::QUEUE_OVERFLOW) {
                    self.unfinished.clear();
                }
                let Some(mut path) = self.watched.get(&event.wd()).cloned() else { continue };
                path.extend(event.file_name().map(|name| OsStr::from_bytes(name.to_bytes())));
                if event.events().contains(ReadFlags::MODIFY) {
                    self.unfinished.insert(path);
                } else if !event.events().contains(ReadFlags::IGNORED) {
                    self.unfinished.remove(&path);
                }
            }
            // The folder tells of a file that is made anew, and the file of writes through another mount.
            let real: Vec<_> = paths.iter().filter_map(|path| path.canonicalize().ok()).collect();
            let kinds = WatchFlags::MODIFY | WatchFlags::CLOSE_WRITE | WatchFlags::MOVE | WatchFlags::DELETE;
            let watch = |path: &Path| Some((inotify::add_watch(events, path, kinds).ok()?, path.into()));
            self.watched = real.iter().flat_map(|file| file.ancestors().take(2)).filter_map(watch).collect();
            real.into_iter().find(|file| self.unfinished.contains(file))
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod elsewhere {
    use std::path::PathBuf;

    pub(crate) struct Writers;

    impl Writers {
        pub(crate) fn new() -> Self {
            Self
        }

        pub(crate) fn unfinished(&mut self, _: &[PathBuf]) -> Option<PathBuf> {
            None
        }
    }
}
