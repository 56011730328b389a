//! The process's standard input and output.
//!
//! Tokio reads and writes its own on other threads, which adds four wake-ups to a call. A client
//! gives its server pipes or sockets, and those the runtime can poll itself.

use tokio::io::{AsyncRead, AsyncWrite};

type Streams = (Box<dyn AsyncRead + Unpin + Send>, Box<dyn AsyncWrite + Unpin + Send>);

/// For [`serve_stdio`](super::serve_stdio). Nothing else in the process may use them meanwhile.
pub fn standard_streams() -> Streams {
    #[cfg(unix)]
    if let Some((input, output)) = polled::streams() {
        return (Box::new(input), Box::new(output));
    }
    (Box::new(tokio::io::stdin()), Box::new(tokio::io::stdout()))
}

#[cfg(unix)]
mod polled {
    use std::io;
    use std::os::fd::AsFd;
    use std::pin::Pin;
    use std::task::{Context, Poll};

    use rustix::fs::{FileType, fstat};
    use rustix::io::ioctl_fionbio;
    use tokio::io::{AsyncRead, ReadBuf};
    use tokio::net::unix::pipe::{Receiver, Sender};

    /// When it is dropped, both streams block again, as whoever else has them expects.
    pub(super) struct Input(Receiver);

    pub(super) fn streams() -> Option<(Input, Sender)> {
        let own = |stream: &dyn AsFd| stream.as_fd().try_clone_to_owned().ok();
        let (input, output, log) = (own(&io::stdin())?, own(&io::stdout())?, fstat(io::stderr()).ok()?);
        for stream in [fstat(&input).ok()?, fstat(&output).ok()?] {
            // The server inherits standard error, and must find that it still blocks.
            let is_log = (stream.st_dev, stream.st_ino) == (log.st_dev, log.st_ino);
            if is_log || !matches!(FileType::from_raw_mode(stream.st_mode), FileType::Fifo | FileType::Socket)
            {
                return None;
            }
        }
        let input = Input(Receiver::from_owned_fd_unchecked(input).ok()?);
        let output = Sender::from_owned_fd_unchecked(output).ok()?;
        set_nonblocking(true).ok().map(|()| (input, output))
    }

    fn set_nonblocking(is_on: bool) -> rustix::io::Result<()> {
        ioctl_fionbio(io::stdin(), is_on).and(ioctl_fionbio(io::stdout(), is_on))
    }

    impl AsyncRead for Input {
        fn poll_read(
            mut self: Pin<&mut Self>,
            context: &mut Context<'_>,
            buffer: &mut ReadBuf<'_>,
        ) -> Poll<io::Result<()>> {
            Pin::new(&mut self.0).poll_read(context, buffer)
        }
    }

    impl Drop for Input {
        fn drop(&mut self) {
            _ = set_nonblocking(false);
        }
    }
}
