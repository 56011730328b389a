//! A clock that jumps.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use sayso::policy::Subject;
use sayso::{Builder, Clock, Code, Millis, Retention, Status, TokenRequest, limits};
use tokio::time::sleep;

use super::shop::{bounds, buy, issue, root};
use super::world::{World, delete, large, small};
use crate::support::{DAY, MINUTE, START, code};

#[tokio::test]
async fn nothing_expired_comes_back_when_the_clock_does() {
    let world = World::new().await;
    let (approved, pending) = (world.approved().await, world.requested(large()).await);
    let lease = world.leased(&world.requested(small()).await).await;
    let request = TokenRequest::new(Subject::Agent("bot")).unwrap();
    let key = world.admin().create_token(TokenRequest { expires_at: Some(START + DAY), ..request }).await;
    world.advance(2 * DAY);
    assert_eq!(world.status(&approved).await, Status::Expired);

    world.advance(-2 * DAY);
    assert_eq!(code(world.bot().lease(&approved).await), Code::ApprovalExpired);
    assert_eq!(code(world.user("maria").approve(&pending).await), Code::ActionExpired);
    assert_eq!(code(world.bot().consume(&lease, "worker").await), Code::LeaseExpired);
    assert_eq!(code(world.authenticate(&key.unwrap().secret).await), Code::InvalidToken);
    world.bot().consume(&world.leased(&world.approved().await).await, "worker").await.unwrap();
}

#[tokio::test]
async fn an_expired_grant_stays_so_across_a_restart() {
    let world = World::shop("").await;
    let brief = sayso::Bounds { expires_at: START + MINUTE, ..bounds(1000) };
    let grant = issue(world.user("ann"), root("lead", brief)).await;
    world.advance(30 * MINUTE);
    world.starts("bot", buy(1)).await.unwrap();
    world.advance(-30 * MINUTE);
    let world = world.reopen().await;
    assert_eq!(world.starts("lead", buy(1).under(&grant)).await, Err(Code::DelegationInactive));
}

#[tokio::test]
async fn time_goes_on_while_the_clock_is_behind() {
    let world = World::built(|builder| builder.lease_lifetime(Duration::from_millis(50))).await;
    world.advance(-DAY);
    let lease = world.leased(&world.requested(small()).await).await;
    sleep(Duration::from_millis(100)).await;
    assert_eq!(code(world.bot().consume(&lease, "worker").await), Code::LeaseExpired);
    world.advance(2 * DAY);
    assert_eq!(world.bot().request(small()).await.unwrap().action.created_at, START + DAY);
}

#[tokio::test]
async fn a_start_on_a_clock_that_is_far_behind_is_refused() {
    let world = World::new().await;
    world.close().await.unwrap();
    let start = async |adjust: fn(Builder) -> Builder| {
        let started = adjust(world.fixture.builder().await.clock(|| START - DAY)).build().await?;
        started.admin().create_token(TokenRequest::new(Subject::Agent("bot"))?).await?;
        started.close().await
    };
    let refusal = start(|builder| builder).await.unwrap_err();
    assert_eq!(refusal.code(), Code::ClockBehind);
    assert!(refusal.to_string().contains("2027-01-14T08:00:00Z"), "{refusal}");
    start(Builder::dangerously_trust_clock).await.unwrap();
    start(|builder| builder).await.unwrap();
}

#[tokio::test]
async fn a_clock_that_leaps_ahead_deletes_nothing() {
    let retention = Retention { inputs: Duration::from_secs(1), ..Retention::default() };
    let world = World::built(|builder| builder.retention(retention)).await;
    let denied = world.requested(delete()).await;
    world.advance(1000 * DAY);
    sleep(Duration::from_millis(2500)).await;
    assert_eq!(world.stored_actions().await, 1);

    world.advance(-999 * DAY);
    while !world.admin().inspect(&denied).await.unwrap().action.input_expired {
        sleep(Duration::from_millis(100)).await;
    }
}

/// A machine's clock, and the milliseconds that it has been up.
#[derive(Clone)]
struct Machine(Arc<Mutex<(Millis, Millis)>>);

impl Clock for Machine {
    fn now(&self) -> Millis {
        self.0.lock().unwrap().0
    }

    fn uptime(&self) -> Option<Duration> {
        Some(Duration::from_millis(self.0.lock().unwrap().1.unsigned_abs()))
    }
}

impl Machine {
    async fn world() -> (Self, World) {
        let machine = Self(Arc::new((START, 0).into()));
        (machine.clone(), World::built(|builder| builder.clock(machine)).await)
    }

    async fn set(&self, world: &World, times: (Millis, Millis), is_ready: bool) {
        *self.0.lock().unwrap() = times;
        while world.ready().await.is_ok() != is_ready {
            sleep(Duration::from_millis(20)).await;
        }
    }
}

#[tokio::test]
async fn a_leap_far_ahead_stops_the_node_and_leaves_no_trace_once_it_is_undone() {
    let (machine, world) = Machine::world().await;
    let (approved, key) = (world.approved().await, world.token("agent:bot", &[]).await.secret);
    *machine.0.lock().unwrap() = (START + 400 * DAY, 0);
    assert_eq!(code(world.bot().start(small(), "worker").await), Code::Unavailable);
    assert_eq!(code(world.authenticate(&key).await), Code::Unavailable);
    assert_eq!(code(world.purge().await), Code::Unavailable);

    machine.set(&world, (START + MINUTE, MINUTE), true).await;
    world.leased(&approved).await;
    assert_eq!(world.bot().request(small()).await.unwrap().action.created_at, START + MINUTE);
    assert_eq!(world.reopen().await.stored_actions().await, 2);
}

#[tokio::test]
async fn a_long_sleep_is_no_leap_and_a_leap_that_lasts_is_believed() {
    let (machine, world) = Machine::world().await;
    let approved = world.approved().await;
    *machine.0.lock().unwrap() = (START + 20 * DAY, 20 * DAY);
    assert_eq!(code(world.bot().lease(&approved).await), Code::ApprovalExpired);
    sleep(Duration::from_millis(1200)).await;

    machine.set(&world, (START + 400 * DAY, 20 * DAY), false).await;
    let later = limits::CLOCK_DOUBT.as_millis() as Millis;
    machine.set(&world, (START + 400 * DAY + later, 20 * DAY + later), true).await;
    world.running(small()).await;
}
