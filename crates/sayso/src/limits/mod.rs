//! All the stated limits and lifetimes, with those of a decision from `sayso-policy`. `docs/limits.md`
//! lists them for users, and a test keeps the two the same.

pub mod gateway;
pub mod http;

use std::time::Duration;

pub use sayso_policy::limits::*;

const MINUTE: Duration = Duration::from_secs(60);

/// How long a lease may wait to be consumed, unless the builder says otherwise.
pub const LEASE: Duration = MINUTE;
/// How long after its consume an action with no receipt reads as `running`, and then as `unknown`.
pub const RUNNING: Duration = MINUTE.saturating_mul(15);
/// How long a request waits for a verdict.
pub const WAIT: Duration = MINUTE.saturating_mul(24 * 60);
/// How long an action may go unrun, and how long one with no receipt is kept at the least.
pub const UNUSED: Duration = MINUTE.saturating_mul(30 * 24 * 60);
/// Requests of one agent, of all kinds together, that wait for a person.
pub const WAITING: i64 = 1000;
/// How long one that gets no verdict counts among those, at the least.
pub const WAITING_AT_LEAST: Duration = MINUTE.saturating_mul(60);
/// How long a JIT request or a push approval waits for a verdict, and a JIT approval for its token.
pub const SHORT_WAIT: Duration = MINUTE.saturating_mul(5);
/// How long an approval lasts unless the approver says otherwise.
pub const APPROVAL: Duration = MINUTE.saturating_mul(15);
/// How long an approval may last.
pub const LONGEST_APPROVAL: Duration = MINUTE.saturating_mul(24 * 60);

/// How long a gateway holds a call that waits for approval, unless told otherwise. Some clients give up at 5 s.
pub const HOLD: Duration = Duration::from_secs(3);
/// How long repeats of a rejected call get that rejection, from when the first of them does.
pub const REJECTION_STANDS: Duration = MINUTE.saturating_mul(5);
/// Tools of one MCP server, and items in one question about what to show.
pub const OFFERS: usize = 10_000;
/// Bytes in one tool's definition. A larger one is never shown.
pub const DEFINITION_BYTES: usize = 256 << 10;
/// Bytes in all the tool definitions of an organization.
pub const ALL_DEFINITION_BYTES: usize = 64 << 20;

/// Bytes in a stored action: its input, context and all.
pub const ACTION_BYTES: usize = 4 << 20;
/// Bytes in an action that does not count as large.
pub const SMALL_ACTION_BYTES: usize = 16 << 10;
/// Bytes in the large actions of one agent in 24 hours, denied ones too.
pub const DAILY_ACTION_BYTES: i64 = 2 << 30;
/// One agent may store in a day one part in this many of the disk that is free.
pub const DISK_PARTS: u64 = 8;
/// What it may store in a day, through each node, if the store cannot tell what is free.
pub const DAILY_BYTES: u64 = 16 << 30;
/// What it may store in a day however little is free.
pub const LEAST_DAILY_BYTES: u64 = 1 << 20;
/// A disk is nearly full with less than this free, or a tenth of its size if that is less.
pub const DISK_RESERVE_BYTES: u64 = 512 << 20;
/// Effects of one action, and costs in one receipt.
pub const LIST_ITEMS: usize = 64;
/// Bytes in a rejection's reason or a receipt's error. A longer error is cut, and says so.
pub const TEXT_BYTES: usize = 4096;
/// How long a requestable deny may be submitted as an access request.
pub const DENIAL: Duration = MINUTE.saturating_mul(10);
/// How long a JIT task lives.
pub const TASK: Duration = MINUTE.saturating_mul(60);
/// Tasks above one task.
pub const TASK_DEPTH: usize = 8;
/// Seconds that a JIT token lasts unless its request says otherwise.
pub const JIT_TTL: u32 = 600;
/// Seconds that a JIT token may last.
pub const LONGEST_JIT_TTL: u32 = 900;
/// Bytes in a JIT request's `authorization_details`, which its token carries.
pub const DETAILS_BYTES: usize = 8 << 10;
/// Actions in them, and locations.
pub const DETAILS_ITEMS: usize = 20;
/// Characters in a push approval's `task_id`.
pub const PUSH_TASK_CHARACTERS: usize = 128;
/// Characters in a push approval's `reason`.
pub const PUSH_REASON_CHARACTERS: usize = 480;
/// Bytes in the text of one tuple, or the name of one resource. PostgreSQL indexes little more.
pub const FACT_KEY_BYTES: usize = 2600;
/// How many times a grant may be passed on, unless the builder says otherwise.
pub const DELEGATION_DEPTH: u32 = 8;
/// Resource ids that one grant may list.
pub const RESOURCE_IDS: usize = 1000;
/// The most time from a handoff's `issuedAt` to its `expiresAt`.
pub const LONGEST_HANDOFF: Duration = MINUTE.saturating_mul(24 * 60);
/// How far ahead the clock of a handoff's issuer may be.
pub const HANDOFF_SKEW: Duration = MINUTE;
/// Bytes in a handoff's claims.
pub const HANDOFF_BYTES: usize = 64 << 10;
/// How long a remote AuthZEN server may take, unless its policy says otherwise.
pub const REMOTE_PATIENCE: Duration = Duration::from_secs(5);
/// Bytes in its reply.
pub const REMOTE_REPLY_BYTES: usize = 64 << 10;
/// Live grants of one issuer.
pub const LIVE_GRANTS: usize = 10_000;
/// Memory for the grants of one issuer. Past it, the dead ones are forgotten early.
pub const GRANT_BYTES: usize = 128 << 20;
/// How long a kill or an inventory waits for a source, unless the builder says otherwise.
pub const SOURCE_PATIENCE: Duration = Duration::from_secs(5);
/// The most recent actions that a preview decides again.
pub const REPLAYED_ACTIONS: usize = 1000;
/// Tuples written and deleted in one call.
pub const TUPLES_PER_WRITE: usize = 100_000;
/// Actions, approvals or audit entries in one page.
pub const RECORDS_PER_PAGE: usize = 100;
/// A page of actions or approvals ends with the one that takes it to this many bytes.
pub const PAGE_BYTES: usize = 16 << 20;
/// Stored actions that are read for one caller at a time. More wait.
pub const ACTIONS_READ: usize = 32;
/// Likewise, pages of them.
pub const PAGES_READ: usize = 2;
/// Permission or attribute checks in one call.
pub const CHECKS: usize = 100;
/// Capabilities of an agent, and permissions of a role, that the API writes.
pub const CAPABILITIES: usize = 1000;
/// Bytes in an agent, a user, a role, a policy or one object's attributes that the API writes.
pub const RECORD_BYTES: usize = 1 << 20;
/// Bytes in a policy, model or tuple file.
pub const FILE_BYTES: u64 = 1 << 30;
/// Values that YAML aliases may add to a file.
pub const ALIASED_NODES: usize = 1_000_000;
/// Bytes of text that they may add.
pub const ALIASED_BYTES: usize = 64 << 20;

/// How long an access token lasts, unless an admin makes it.
pub const ACCESS_TOKEN: Duration = MINUTE.saturating_mul(60);
/// How long an access token may last.
pub const LONGEST_ACCESS_TOKEN: Duration = MINUTE.saturating_mul(24 * 60);
/// Bytes in a JWT.
pub const TOKEN_BYTES: usize = 32 << 10;
/// Scopes of an access token.
pub const TOKEN_SCOPES: usize = 512;
/// Agents that a token may be passed through.
pub const TOKEN_ACTORS: usize = 3;
/// Keys and tokens that one access token may be derived from.
pub const TOKEN_SOURCES: usize = 24;
/// Revoked access tokens of one holder that are remembered. One more revokes all of that holder's.
pub const REVOKED_TOKENS: usize = 1000;
/// Memory for the access tokens whose signatures a node has checked.
pub const VERIFIED_TOKEN_BYTES: usize = 64 << 20;
/// How long an outside issuer may take to send its keys.
pub const ISSUER_PATIENCE: Duration = Duration::from_secs(5);
/// Bytes in its reply.
pub const ISSUER_REPLY_BYTES: usize = 256 << 10;
/// Signing keys of one use, with those that are retired and still verify.
pub const SIGNING_KEYS: usize = 16;

/// How long a node may answer after it last proved that it is current, and so the longest that a
/// change waits for a node that has gone silent. Every node of a deployment must use the same.
pub const FRESHNESS: Duration = Duration::from_secs(3);

/// How far the clock may be behind the store's latest record at a start.
pub const CLOCK_BEHIND: Duration = MINUTE.saturating_mul(60);
/// A clock that has leapt further ahead than this is doubted, and deletes nothing for a day.
pub const CLOCK_LEAP: Duration = MINUTE.saturating_mul(7 * 24 * 60);
/// How long a running node answers nothing after such a leap, unless the clock comes back.
pub const CLOCK_DOUBT: Duration = MINUTE.saturating_mul(60);

/// How long an evaluation's audit entry waits for others to share its commit.
pub const AUDIT_DELAY: Duration = Duration::from_millis(50);
/// Bytes of audit entries that may wait to be stored before evaluations slow down.
pub const AUDIT_QUEUE_BYTES: usize = 8 << 20;
/// How long an evaluation waits for room in that queue before it is refused.
pub const AUDIT_PATIENCE: Duration = Duration::from_secs(10);

/// How long a one-time link to the console works.
pub const LINK: Duration = MINUTE.saturating_mul(15);
/// How long a console session lasts.
pub const SESSION: Duration = MINUTE.saturating_mul(12 * 60);
/// Sessions of one user, and likewise unused links. A new one ends the oldest.
pub const SESSIONS: usize = 20;
/// Groups that a company login may claim for one user.
pub const CLAIMED_GROUPS: usize = 1000;
/// Actions that one page looks at to find those with a status. The next page goes on from there.
pub const SCANNED_ACTIONS: usize = 2000;
/// Open requests of one agent that its page in the console lists.
pub const GLANCED_REQUESTS: usize = 200;
/// Audit entries that one page of a search looks at.
pub const SCANNED_ENTRIES: i64 = 50_000;
/// Matches past a page of the audit log that are counted for its total.
pub const COUNTED_ENTRIES: u64 = 10_000;
/// How long a node has a notice to itself while it sends it.
pub const NOTICE_CLAIM: Duration = Duration::from_secs(30);
