//! Which files a program has written to and not yet closed. Only Linux tells.

#[cfg(not(target_os = "linux"))]
pub(super) use self::elsewhere::Writers;
#[cfg(target_os = "linux")]
pub(super) use self::linux::Writers;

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
