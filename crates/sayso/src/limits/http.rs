//! The stated limits of the HTTP door.

use std::time::Duration;

/// Bytes in a request's body.
pub const BODY_BYTES: usize = 8 << 20;
/// Bytes in the body of an apply or a tuple write, which only an admin's request is read for.
pub const ADMIN_BODY_BYTES: usize = 1 << 30;
/// Bytes in a form, of OAuth or of the console, which may be read before anyone has proved who they are.
pub const FORM_BYTES: usize = 128 << 10;
/// Bytes in a body that never waits for memory.
pub const SMALL_BODY_BYTES: usize = 16 << 10;
/// Bytes of the larger bodies that are being read or answered. More wait their turn.
pub const ALL_BODIES_BYTES: usize = 48 << 20;
/// Of those, one caller's.
pub const OWN_BODIES_BYTES: usize = 16 << 20;
/// Bytes in a reply that does not count as large.
pub const SMALL_REPLY_BYTES: usize = 64 << 10;
/// Bytes in the large replies that are being sent. Past it, connections that do not read theirs are closed.
pub const ALL_REPLIES_BYTES: usize = 128 << 20;
/// Bytes of a body that must arrive each second, once it has had [`SLOW_CLIENT`].
pub const BODY_BYTES_A_SECOND: usize = 64 << 10;
/// Bytes in a request's head.
pub const HEAD_BYTES: usize = 64 << 10;
/// Open connections, streams among them. It is less if that is over 3/4 of the files that the process may open.
pub const CONNECTIONS: usize = 10_000;
/// Failed sign-ins from one address that are answered at once.
pub const FAILED_SIGN_INS: u32 = 1000;
/// Then each one's answer waits for up to a second, to keep them to this many a second.
pub const FAILED_SIGN_INS_A_SECOND: u32 = 50;
/// A request is heavy if it keeps a thread for this long without a pause.
pub const HEAVY: Duration = Duration::from_millis(25);
/// How long one agent's heavy requests may run at once. After that, they get a quarter of one thread.
pub const HEAVY_BURST: Duration = Duration::from_secs(2);
/// How long a batch of evaluations may run. The items that are left then fail.
pub const BATCH_TIME: Duration = Duration::from_secs(2);
/// Items in one batch of evaluations.
pub const BATCH: usize = 100;
/// Results in one page of a search or a listing, unless the caller asks for another number.
pub const PAGE: usize = 10_000;
/// The most results in one page.
pub const LARGEST_PAGE: usize = 100_000;
/// How long one request waits for a verdict.
pub const WAIT: Duration = Duration::from_secs(300);
/// Seconds that a client is told to leave between looks at a pending access request.
pub const POLL_SECONDS: u32 = 2;
/// How long a client may take over a TLS handshake, a request's head, or a pause in its body.
pub const SLOW_CLIENT: Duration = Duration::from_secs(30);
/// How long a client may go on sending the body of a request that is already refused.
pub const REFUSED_BODY: Duration = Duration::from_secs(5);
/// How long requests in flight get to finish at shutdown.
pub const SHUTDOWN: Duration = Duration::from_secs(10);
/// Cards on one page of the inbox.
pub const CARDS: usize = 25;
/// Rows on one page of the console.
pub const ROWS: usize = 50;
/// How long an OpenID provider, or the receiver of a notice, may take to answer.
pub const OUTBOUND: Duration = Duration::from_secs(10);
/// Bytes in an OpenID provider's answer.
pub const PROVIDER_BYTES: usize = 1 << 20;
