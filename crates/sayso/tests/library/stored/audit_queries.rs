//! Finding audit entries, and exporting them.

use sayso::{ActionRequest, AuditExport, AuditFilter, AuditFormat};
use serde_json::Value;

use super::world::{World, delete, small};
use crate::support::{DAY, MINUTE, START};

async fn whole(mut export: AuditExport) -> String {
    let mut bytes = Vec::new();
    while let Some(piece) = export.next().await.unwrap() {
        bytes.extend(piece);
    }
    String::from_utf8(bytes).unwrap()
}

#[tokio::test]
async fn entries_are_found_by_agent_user_action_and_time() {
    let world = World::new().await;
    let approved = world.approved().await;
    world.advance(MINUTE);
    world.agent("other").request(delete()).await.unwrap();
    assert!(!world.allows("agent:other delete customer:c1").await);
    let events = async |filter: AuditFilter| {
        let entries = world.admin().audit(&filter, 0, 100).await.unwrap().entries;
        entries.into_iter().rev().map(|entry| entry.event_type).collect::<Vec<_>>()
    };
    let (all, history) = (AuditFilter::default, world.events(&approved).await);
    assert!(history.contains(&"action.approved".into()));
    assert_eq!(events(AuditFilter { agent_id: Some("bot".into()), ..all() }).await, history);
    assert_eq!(events(AuditFilter { action: Some(approved), ..all() }).await, history);
    assert!(
        events(AuditFilter { user_id: Some("maria".into()), ..all() })
            .await
            .contains(&"action.approved".into())
    );
    assert!(events(AuditFilter { user_id: Some("bot".into()), ..all() }).await.is_empty());

    let others = ["action.requested", "action.decided", "authzen.evaluation_denied"];
    assert_eq!(events(AuditFilter { agent_id: Some("other".into()), ..all() }).await, others);
    assert_eq!(events(AuditFilter { since: Some(START + 1), ..all() }).await, others);
    assert_eq!(events(AuditFilter { action: Some("delete".into()), ..all() }).await, [others[0], others[2]]);
}

#[tokio::test]
async fn an_export_has_each_entry_once_and_ends_where_the_log_did() {
    let world = World::new().await;
    for _ in 0..150 {
        world.requested(small()).await;
    }
    let export = world.admin().export_audit(AuditFilter::default(), 3, AuditFormat::Jsonl).await.unwrap();
    world.requested(small()).await;
    let lines: Vec<Value> = whole(export).await.lines().map(|line| line.parse().unwrap()).collect();
    assert!(lines.iter().map(|line| line["id"].as_i64().unwrap()).eq(4..=302));
    assert_eq!(lines[0]["createdAt"], "2027-01-15T08:00:00Z");
    assert!(world.log().await.iter().map(|entry| entry.id).eq(1..=304));
}

#[tokio::test]
async fn no_csv_cell_is_a_formula() {
    let world = World::new().await;
    let agents = ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "＝1", "a\",=1", "a;=1;b; @1"];
    for agent in agents {
        world.agent(agent).request(ActionRequest::new("view", "customer", "c1")).await.unwrap();
    }
    let filter = AuditFilter { event_type: Some("action.requested".into()), ..AuditFilter::default() };
    let text = whole(world.admin().export_audit(filter, 0, AuditFormat::Csv).await.unwrap()).await;
    let rows: Vec<_> = csv::Reader::from_reader(text.as_bytes()).records().map(Result::unwrap).collect();
    let expected = ["'=1+1", "'+1", "'-1", "'@SUM(A1)", "' =1", "'＝1", "a\",=1", "a;'=1;b;' @1"];
    assert_eq!(rows.iter().map(|row| (&row[4], &row[7])).collect::<Vec<_>>(), expected.map(|id| (id, id)));
    assert_eq!(rows[0][9].parse::<Value>().unwrap()["agentId"], "=1+1");
}

#[tokio::test]
async fn a_long_log_gives_the_same_answers_while_it_is_summarized_and_after_it_is_pruned() {
    const PERIODS: i64 = 12;
    let world = World::new().await;
    let mut plain = Vec::new();
    for period in 0..PERIODS {
        world.advance(DAY);
        for n in 0..3000 {
            let (agent, resource) = (format!("a{}", period / 2), format!("c{}", n % (1000 + period)));
            assert!(!world.allows(&format!("agent:{agent} read customer:{resource}")).await);
            plain.push((START + (period + 1) * DAY, agent, resource));
        }
        world.admin().audit(&AuditFilter::default(), 0, 1).await.unwrap();
    }
    let denied =
        || AuditFilter { event_type: Some("authzen.evaluation_denied".into()), ..AuditFilter::default() };
    let filters = [
        AuditFilter { agent_id: Some("a2".into()), ..denied() },
        AuditFilter { agent_id: Some("nobody".into()), ..denied() },
        AuditFilter { target_id: Some("c1004".into()), ..denied() },
        AuditFilter { target_id: Some("c7".into()), until: Some(START + 5 * DAY), ..denied() },
        AuditFilter { since: Some(START + 6 * DAY), until: Some(START + 7 * DAY), ..denied() },
    ];
    for round in 0..4 {
        if round == 3 {
            world.advance(393 * DAY);
            world.purge().await.unwrap();
            plain.retain(|(at, ..)| *at > START + 5 * DAY);
        }
        for filter in &filters {
            let matches = plain.iter().filter(|(at, agent, resource)| {
                filter.agent_id.as_ref().is_none_or(|id| id == agent)
                    && filter.target_id.as_ref().is_none_or(|id| id == resource)
                    && (filter.since.unwrap_or(0)..=filter.until.unwrap_or(i64::MAX)).contains(at)
            });
            let export = world.admin().export_audit(filter.clone(), 0, AuditFormat::Jsonl).await.unwrap();
            let counted = world.admin().audit(filter, 0, 1).await.unwrap().total as usize;
            assert_eq!([counted, whole(export).await.lines().count()], [matches.count(); 2], "{filter:?}");
        }
        let types = world.admin().audit_event_types().await.unwrap();
        assert_eq!(
            (types.contains("authzen.evaluation_denied"), types.contains("policy.applied")),
            (true, round < 3)
        );
    }
}

#[tokio::test]
async fn an_export_goes_on_past_blocks_that_fill_a_read() {
    let world = World::new().await;
    // Random, so that it does not shrink.
    let mut tuple = || {
        let id = [(); 7].map(|()| uuid::Uuid::new_v4().simple().to_string()).concat();
        format!("doc:{id}#read@user:ann").parse().unwrap()
    };
    for _ in 0..3 {
        let write = std::iter::repeat_with(&mut tuple).take(45_000).collect();
        world.admin().change_tuples(sayso::TupleChanges { write, delete: Vec::new() }).await.unwrap();
    }
    let export = world.admin().export_audit(AuditFilter::default(), 0, AuditFormat::Jsonl).await.unwrap();
    assert_eq!(whole(export).await.lines().filter(|line| line.len() > 9_000_000).count(), 3);
}
