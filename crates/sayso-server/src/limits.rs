//! The stated limits of the HTTP door. `docs/limits.md` lists them for users.

use std::time::Duration;

/// Bytes in a request's body.
pub const BODY_BYTES: usize = 8 << 20;
/// Bytes in the body of an apply or a tuple write, which only an admin's request is read for.
pub const ADMIN_BODY_BYTES: usize = 1 << 30;
/// Bytes in a form, of OAuth or of the console, which may be read before anyone has proved who they are.
pub const FORM_BYTES: usize = 128 << 10;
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
