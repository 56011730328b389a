//! Changes made to the audit log behind the store's back, and what verification says of each.

use sayso::store::{AuditQuery, Block, Store};
use sayso::{Break, BreakKind, Checkpoint, Code, verify_store};

use super::world::{World, small};
use crate::support::{DAY, code};

/// A closed world's log. Entries 1 and 2 are its rules, 3 to 10 are four requests of two entries to a
/// block, and 11 is the making of the key that signed the checkpoint.
struct Log {
    world: World,
    store: Box<dyn Store>,
    checkpoint: Checkpoint,
}

impl Log {
    async fn new() -> Self {
        let world = World::new().await;
        for _ in 0..4 {
            world.requested(small()).await;
        }
        let checkpoint = world.admin().audit_checkpoint().await.unwrap();
        assert_eq!(checkpoint.entry, 11);
        world.close().await.unwrap();
        Self { store: Box::new(world.fixture.store().await), world, checkpoint }
    }

    async fn block(&self, last: i64) -> Block {
        self.store.audit(1, AuditQuery::After(last - 1), 1).await.unwrap().remove(0)
    }

    async fn put(&self, block: &Block) {
        let bytes = |bytes: &[u8]| match module_path!().contains("postgres") {
            true => format!("'\\x{}'", hex::encode(bytes)),
            false => format!("x'{}'", hex::encode(bytes)),
        };
        let (body, previous, link) = (bytes(&block.body), bytes(&block.previous), bytes(&block.link));
        let set = format!("body = {body}, previous = {previous}, link = {link}");
        assert_eq!(
            self.world.fixture.sql(&format!("UPDATE audit SET {set} WHERE last = {}", block.last)).await,
            1
        );
    }

    /// The block that ends at `last`, with other lines.
    async fn changed(&self, last: i64, change: impl FnOnce(&mut Vec<String>)) -> Block {
        let mut block = self.block(last).await;
        let packed = block.body.split_off(8 + 8 * block.count as usize);
        let text = String::from_utf8(lz4_flex::block::decompress_size_prepended(&packed).unwrap()).unwrap();
        let mut lines = text.split_inclusive('\n').map(String::from).collect();
        change(&mut lines);
        block.body.extend(lz4_flex::block::compress_prepend_size(lines.concat().as_bytes()));
        block
    }

    async fn broken(&self, checkpoints: &[Checkpoint]) -> Option<(BreakKind, i64, i64)> {
        let found = verify_store(&*self.store, checkpoints).await.unwrap().remove(0);
        found.broken.map(|Break { kind, first, last }| (kind, first, last))
    }

    async fn against_checkpoint(&self) -> Option<(BreakKind, i64, i64)> {
        self.broken(std::slice::from_ref(&self.checkpoint)).await
    }
}

fn blame_another(lines: &mut Vec<String>) {
    let last = lines.pop().unwrap();
    lines.push(last.replace("bot", "other"));
}

#[tokio::test]
async fn the_entry_that_was_edited_removed_or_moved_within_a_block_is_named() {
    let log = Log::new().await;
    assert_eq!(log.against_checkpoint().await, None);
    let cut = Block { body: vec![1, 2, 3], ..log.block(6).await };
    for (block, expected) in [
        (log.changed(6, blame_another).await, (BreakKind::Edited, 6, 6)),
        (log.changed(6, |lines| _ = lines.remove(0)).await, (BreakKind::Removed, 5, 5)),
        (log.changed(6, |lines| _ = lines.pop()).await, (BreakKind::Removed, 6, 6)),
        (log.changed(6, |lines| lines.reverse()).await, (BreakKind::Reordered, 5, 5)),
        (cut, (BreakKind::Edited, 5, 6)),
    ] {
        log.put(&block).await;
        assert_eq!(log.broken(&[]).await, Some(expected));
    }
}

#[tokio::test]
async fn rows_that_were_swapped_or_deleted_are_named() {
    let log = Log::new().await;
    let (early, late) = (log.block(6).await, log.block(10).await);
    log.put(&Block { body: late.body.clone(), ..early.clone() }).await;
    log.put(&Block { body: early.body.clone(), ..late.clone() }).await;
    assert_eq!(log.broken(&[]).await, Some((BreakKind::Reordered, 5, 6)));
    log.put(&Block { last: 6, ..late }).await;
    log.put(&Block { last: 10, ..early }).await;
    assert_eq!(log.broken(&[]).await, Some((BreakKind::Reordered, 5, 6)));

    log.world.fixture.sql("DELETE FROM audit WHERE last = 4").await;
    log.world.fixture.sql("DELETE FROM audit WHERE last IN (6, 10)").await;
    assert_eq!(log.broken(&[]).await, Some((BreakKind::Removed, 3, 6)));
    log.world.fixture.sql("DELETE FROM audit WHERE last = 1").await;
    assert_eq!(log.broken(&[]).await, Some((BreakKind::Removed, 1, 1)));
}

#[tokio::test]
async fn only_a_checkpoint_shows_a_cut_tail() {
    let log = Log::new().await;
    log.world.fixture.sql("DELETE FROM audit WHERE last > 8").await;
    assert_eq!(log.broken(&[]).await, None);
    assert_eq!(log.against_checkpoint().await, Some((BreakKind::Truncated, 9, 11)));
    log.world.fixture.sql("DELETE FROM audit").await;
    assert_eq!(log.against_checkpoint().await, Some((BreakKind::Truncated, 1, 11)));
}

#[tokio::test]
async fn only_a_checkpoint_shows_a_chain_that_was_made_again() {
    let log = Log::new().await;
    let mut block = log.changed(8, blame_another).await;
    block.link = block.expected_link();
    log.put(&block).await;
    assert_eq!(log.broken(&[]).await, Some((BreakKind::Edited, 7, 8)));
    for last in [10, 11] {
        block = Block { previous: block.link, ..log.block(last).await };
        block.link = block.expected_link();
        log.put(&block).await;
    }
    assert_eq!(log.broken(&[]).await, None);
    assert_eq!(log.against_checkpoint().await, Some((BreakKind::Rewritten, 1, 11)));
}

#[tokio::test]
async fn a_checkpoint_must_be_unchanged_and_the_organizations_own() {
    let (log, other) = (Log::new().await, Log::new().await);
    let changed = Checkpoint { entry: 10, link: log.block(10).await.link, ..log.checkpoint.clone() };
    assert_eq!(code(verify_store(&*log.store, &[changed]).await), Code::InvalidRequest);
    assert_eq!(log.broken(&[other.checkpoint]).await, Some((BreakKind::OtherKey, 1, 11)));
}

#[tokio::test]
async fn only_an_admin_signs_verifies_or_exports() {
    let world = World::new().await;
    let export = world.bot().export_audit(Default::default(), 0, sayso::AuditFormat::Csv).await;
    assert_eq!(code(export), Code::Forbidden);
    assert_eq!(code(world.user("maria").audit_checkpoint().await), Code::Forbidden);
    assert_eq!(code(world.user("maria").verify_audit(&[]).await), Code::Forbidden);
}

#[tokio::test]
async fn retention_does_not_drop_the_evidence() {
    for (statement, expected) in [
        ("DELETE FROM audit WHERE last = 1", (BreakKind::Removed, 1)),
        ("UPDATE audit SET link = previous WHERE last = 2", (BreakKind::Edited, 2)),
    ] {
        let world = World::new().await;
        world.requested(small()).await;
        world.fixture.sql(statement).await;
        world.advance(401 * DAY);
        world.purge().await.unwrap();
        let broken = world.admin().verify_audit(&[]).await.unwrap().broken.unwrap();
        assert_eq!((broken.kind, broken.first), expected);
    }
}
