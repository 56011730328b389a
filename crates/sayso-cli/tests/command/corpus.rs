//! The AuthZEN working group's interop cases. The rules are ours; the data is read from the corpus.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::{Server, list, text};

const TODO_RULES: &str = r#"
roles:
  viewer: [user.can_read_user, todo.can_read_todos]
  editor: [user.can_read_user, todo.can_read_todos, todo.can_create_todo]
  admin: [user.can_read_user, todo.can_read_todos, todo.can_create_todo, todo.can_delete_todo]
  evil_genius: [user.can_read_user, todo.can_read_todos, todo.can_create_todo, todo.can_update_todo]
policies:
  - name: own-todos
    effect: allow
    resource_type: todo
    action: [can_update_todo, can_delete_todo]
    when: user.roles.exists(role, role != 'viewer') && resource.ownerID == user.email
"#;

const SEARCH_RULES: &str = r#"
policies:
  - {name: owners, effect: allow, resource_type: record, action: [view, edit, delete], when: resource.owner == user.id}
  - {name: colleagues, effect: allow, resource_type: record, action: view, when: resource.department == user.department}
  - {name: managers, effect: allow, resource_type: record, action: view, when: user.role == 'manager'}
  - name: own-managers
    effect: allow
    resource_type: record
    action: edit
    when: user.role == 'manager' && resource.department == user.department
"#;

fn read(name: &str) -> String {
    let folder = std::env::var_os("SAYSO_CORPORA").expect("SAYSO_CORPORA names the corpora's folder");
    std::fs::read_to_string(Path::new(&folder).join(name)).expect(name)
}

fn data(name: &str) -> Value {
    serde_json::from_str(&read(&format!("authzen/{name}.json"))).unwrap()
}

/// The todo cases have no file of users. The corpora's README has a table: id prefix, email, roles.
fn todo_users(cases: &[Value]) -> Value {
    let readme = read("README.md");
    let rows: Vec<Vec<&str>> = readme
        .lines()
        .map(|line| line.split('|').map(|cell| cell.trim_matches([' ', '`'])).collect())
        .collect();
    let ids: BTreeSet<_> = cases.iter().map(|case| text(&case["request"]["subject"]["id"])).collect();
    let user = |id: &str| {
        let row = rows.iter().find(|row| row.len() == 5 && row[2].contains('@') && id.starts_with(row[1]));
        let row = row.expect("the README lists every user");
        json!({"id": id, "email": row[2], "roles": row[3].split(", ").collect::<Vec<_>>()})
    };
    ids.into_iter().map(user).collect()
}

#[test]
#[ignore = "needs SAYSO_CORPORA"]
fn todo_decisions() {
    let cases = data("todo/decisions");
    let (singles, batches) = (list(&cases["evaluation"]), list(&cases["evaluations"]));
    assert_eq!((singles.len(), batches.len()), (40, 3));
    let server = Server::start(&format!("users: {}{TODO_RULES}", todo_users(singles)));
    for case in singles {
        let answer = server.admin().post("/access/v1/evaluation", &case["request"]).ok();
        assert_eq!(answer["decision"], case["expected"], "{case}");
    }
    for case in batches {
        let answer = server.admin().post("/access/v1/evaluations", &case["request"]).ok();
        let bare = list(&answer["evaluations"]).iter().map(|slot| json!({"decision": slot["decision"]}));
        assert_eq!(bare.collect::<Value>(), case["expected"], "{case}");
    }
}

#[test]
#[ignore = "needs SAYSO_CORPORA"]
fn searches() {
    let user = |user: &Value| json!({"id": user["id"], "attributes": {"role": user["role"], "department": user["department"]}});
    let record = |record: &Value| {
        let attributes = json!({"owner": record["owner"], "department": record["department"]});
        json!({"type": "record", "id": record["id"].to_string(), "attributes": attributes})
    };
    let users: Value = list(&data("search/users")).iter().map(user).collect();
    let records: Value = list(&data("search/records")).iter().map(record).collect();
    let server = Server::start(&format!("users: {users}\nresources: {records}{SEARCH_RULES}"));

    let sorted = |answer: &Value| {
        let mut results: Vec<_> = list(&answer["results"]).iter().map(Value::to_string).collect();
        results.sort();
        results
    };
    for (sought, count) in [("subject", 60), ("resource", 18), ("action", 120)] {
        let cases = data(&format!("search/{sought}"));
        assert_eq!(list(&cases["evaluation"]).len(), count);
        for case in list(&cases["evaluation"]) {
            let answer = server.admin().post(&format!("/access/v1/search/{sought}"), &case["request"]).ok();
            assert_eq!(sorted(&answer), sorted(&case["expected"]), "{}", case["request"]);
        }
    }
}
