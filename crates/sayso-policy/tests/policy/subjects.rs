//! Suspensions, and the names that a user goes by.

use sayso_policy::{Agent, Denial, Fact, Snapshot, Subject, User};

use crate::support::{load, with};

fn without(snapshot: &Snapshot, fact: &Fact) -> Snapshot {
    let mut editor = snapshot.edit();
    editor.remove(fact);
    editor.finish()
}

#[test]
fn a_suspension_holds_whatever_becomes_of_the_record() {
    let start = load("{agents: [{id: bot}], users: [{id: ann}], tuples: ['doc:1#read@user:ann']}");
    let records = [
        (Subject::Agent("bot"), Fact::Agent(Agent::new("bot"))),
        (Subject::User("ann"), Fact::User(User::new("ann"))),
    ];
    for (subject, record) in records {
        let suspension = Fact::Suspension(subject.to_string().parse().unwrap());
        let dropped = without(&with(&start, [suspension.clone(), suspension.clone()]), &record);
        assert!(dropped.standing(subject).is_err());
        let back = with(&dropped, [record]);
        assert_eq!(back.standing(subject), Err(Denial::Suspended));
        assert_eq!(without(&back, &suspension).to_document(), start.to_document());
    }
}

#[test]
fn a_user_is_found_by_id_email_or_uuid() {
    let snapshot = load(
        "users: [{id: ann, email: Ann@Example.com}, {id: b, email: two@example.com}, {id: c, email: two@example.com}]",
    );
    for name in ["ann", "ann@example.COM", &snapshot.user_uuid("ann")] {
        assert_eq!(snapshot.find_user(name), Some("ann"));
    }
    assert_eq!(snapshot.find_user(&snapshot.user_uuid("admin")), Some("admin"));
    assert_eq!(snapshot.find_user("two@example.com"), None);
    assert_eq!(with(&snapshot, [Fact::User(User::new("ann"))]).find_user("ann@example.com"), None);

    let uuid = "0190c5a2-7b1e-4c3d-9f00-0123456789ab";
    assert_eq!(snapshot.user_uuid(uuid), uuid);
    assert_ne!(snapshot.user_number("b"), snapshot.user_number("c"));
}
