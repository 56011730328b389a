//! Organizations share a store and nothing else.

use sayso::{AuditFilter, Code, ListOptions, Report, Status};

use super::fixture::Fixture;
use super::world::{GRANT, MARIA, RULES, World, allows, large, small};
use crate::support::{changes, code, document};

#[tokio::test]
async fn no_record_key_or_lookup_crosses_organizations() {
    let world = World::new().await;
    let secret = world.admin().create_organization("globex").await.unwrap().secret;
    let world = world.reopen().await;
    let (globex, admin) = (world.within("globex").unwrap(), world.authenticate(&secret).await.unwrap());
    assert_eq!(&*admin.organization().slug, "globex");
    admin.apply(document(RULES)).await.unwrap();
    assert!(!allows(&admin, "agent:bot read customer:c1").await.unwrap());
    admin.change_tuples(changes(&[GRANT, MARIA], &[])).await.unwrap();

    let pending = world.requested(large().idempotency_key("k")).await;
    let (lease, token) = (world.leased(&world.approved().await).await, world.token("agent:bot", &[]).await);
    let (bot, all) = (globex.agent("bot"), ListOptions::default());
    assert_eq!(code(admin.inspect(&pending).await), Code::UnknownAction);
    assert_eq!(code(admin.approve(&pending).await), Code::UnknownAction);
    assert_eq!(code(bot.lease(&pending).await), Code::UnknownAction);
    assert_eq!(code(bot.consume(&lease, "worker").await), Code::UnknownLease);
    assert_eq!(code(bot.complete(&lease, Report::failed("no")).await), Code::UnknownLease);
    assert_eq!(code(admin.revoke_token(&token.info.id).await), Code::NotFound);
    assert!(
        admin.actions(&all).await.unwrap().data.is_empty()
            && bot.actions(&all).await.unwrap().data.is_empty()
    );
    assert!(admin.approvals(&all).await.unwrap().data.is_empty());
    assert_eq!(admin.tokens().unwrap().len(), 1);
    let log = admin.audit(&AuditFilter::default(), 0, 100).await.unwrap().entries;
    assert_eq!(log.iter().map(|entry| entry.id).collect::<Vec<_>>(), [4, 3, 2, 1]);

    let same_key = bot.start(small().idempotency_key("k"), "worker").await.unwrap();
    assert_eq!((same_key.status, world.status(&pending).await), (Status::Running, Status::Pending));
    admin.change_tuples(changes(&[], &[GRANT])).await.unwrap();
    admin.apply(document("")).await.unwrap();
    assert!(world.reopen().await.allows("agent:bot read customer:c1").await);
}

#[tokio::test]
async fn only_the_first_organization_manages_the_others() {
    let world = World::empty().await;
    let secret = world.admin().create_organization("globex").await.unwrap().secret;
    let other = world.authenticate(&secret).await.unwrap();
    assert_eq!(code(other.create_organization("initech").await), Code::Forbidden);
    assert_eq!(code(other.create_organization("default").await), Code::Forbidden);
    for (slug, expected) in
        [("globex", Code::AlreadyExists), ("default", Code::AlreadyExists), ("A/b", Code::InvalidRequest)]
    {
        assert_eq!(code(world.admin().create_organization(slug).await), expected);
    }
    assert_eq!((world.admin().organizations().unwrap().len(), other.organizations().unwrap().len()), (2, 1));
    assert_eq!(code(world.within("initech")), Code::NotFound);
}

#[tokio::test]
async fn one_secret_never_stands_for_two_organizations() {
    let world = World::empty().await;
    let taken = world.admin().create_organization("globex").await.unwrap().secret;
    assert_eq!(code(world.first_token(Some(&taken)).await), Code::AlreadyExists);
    assert_eq!(&*world.reopen().await.authenticate(&taken).await.unwrap().organization().slug, "globex");
}

#[tokio::test]
async fn the_first_organization_can_be_renamed_and_keeps_its_rules() {
    let fixture = Fixture::new().await;
    let acme = fixture.builder().await.organization("acme").build().await.unwrap();
    acme.admin().apply(document(RULES)).await.unwrap();
    acme.close().await.unwrap();

    let renamed = fixture.builder().await.rename_organization("apex").build().await.unwrap();
    assert_eq!(&*renamed.organization().slug, "apex");
    assert!(allows(&renamed.admin(), "agent:other read customer:c1").await.unwrap());
    renamed.close().await.unwrap();
    assert_eq!(code(fixture.builder().await.organization("acme").build().await), Code::AlreadyExists);
}
