//! The stated limits of the gateway.

use std::time::Duration;

/// Bytes in a client's message.
pub const CLIENT_MESSAGE_BYTES: usize = 8 << 20;
/// Bytes in a server's message, and in all the pages of its list of tools.
pub const SERVER_MESSAGE_BYTES: usize = 64 << 20;
/// Bytes in an `initialize`, which its session keeps.
pub const INITIALIZE_BYTES: usize = 256 << 10;
/// Bytes in the large requests that are in flight at one endpoint.
pub const ALL_REQUESTS_BYTES: usize = 128 << 20;
/// Of those, one agent's.
pub const OWN_REQUESTS_BYTES: usize = 32 << 20;
/// Messages in one batch.
pub const BATCH: usize = 100;
/// In one session: requests in flight, and as many each of unanswered server requests, calls that
/// wait for another round, and unfinished tasks.
pub const IN_FLIGHT: usize = 256;
/// Resources in one `subscriptions/listen`.
pub const SUBSCRIPTIONS: usize = 256;
/// Sessions of one agent with one server.
pub const SESSIONS: usize = 64;
/// Of those, how many keep their program running while they have no request or stream open.
pub const IDLE_PROGRAMS: usize = 4;
/// How long a session with no request or stream open is kept.
pub const IDLE_SESSION: Duration = Duration::from_secs(3600);
/// How long a server may take over its opening or a list.
pub const OPENING: Duration = Duration::from_secs(60);
/// How long a check of a server's health waits for it.
pub const PROBE: Duration = Duration::from_secs(10);
/// How long a client may take over a request's head or body.
pub const SLOW_CLIENT: Duration = Duration::from_secs(30);
/// How old the gateway's copy of a server's tools may be when one of them is called.
pub const CATALOG_AGE: Duration = Duration::from_secs(60);
/// How long a cancelled call's answer is still awaited, for its receipt.
pub const AFTER_CANCEL: Duration = Duration::from_secs(10);
/// How long a call is still awaited once a program has written something that may be its answer, and cannot be read.
pub const AFTER_GARBLE: Duration = Duration::from_secs(2);
/// How long a call may wait for its next round.
pub const ROUND: Duration = Duration::from_secs(15 * 60);
/// How long the calls in flight get to finish when an HTTP session ends.
pub const DRAIN: Duration = Duration::from_secs(8);
/// How long a program gets after its input is closed, and again after SIGTERM. Clients commonly give
/// the gateway itself two seconds.
pub const STOP_STEP: Duration = Duration::from_millis(500);
