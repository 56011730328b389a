//! The AuthZEN certification scenario, over HTTPS and on both families of paths.
//!
//! The numbers in comments are the scenario's own test ids.

use serde_json::{Value, json};

use crate::shop::{entity, question};
use crate::support::{Http, Reply, Server, list, text, with};

const POLICY: &str = r#"
users: [{id: alice}, {id: bob, attributes: {role: admin}}]
resources:
  - {type: record, id: record-1, attributes: {status: active}}
  - {type: record, id: record-2, attributes: {status: archived}}
tuples:
  - record:record-1#read@user:alice
  - record:record-1#read@user:bob
policies:
  - {name: live, effect: allow, resource_type: record, action: write, when: "user.id == 'alice' && resource.status != 'archived'"}
  - {name: archive, effect: allow, resource_type: record, action: write, when: "user.role == 'admin' && resource.status == 'archived'"}
  - {name: soft, effect: allow, resource_type: record, action: delete, when: "user.id == 'alice' && action.soft"}
"#;

struct Pdp {
    http: Http,
    base: &'static str,
}

impl Pdp {
    fn post(&self, operation: &str, body: &Value) -> Reply {
        self.http.post(&format!("{}/{operation}", self.base), body)
    }

    #[track_caller]
    fn decide(&self, body: &Value) -> bool {
        decision(&self.post("evaluation", body).ok())
    }

    #[track_caller]
    fn batch(&self, body: &Value) -> Vec<bool> {
        let answer = self.post("evaluations", body).ok();
        // 3.3
        assert_eq!(list(&answer["evaluations"]).len(), list(&body["evaluations"]).len());
        assert!(answer.get("decision").is_none());
        list(&answer["evaluations"]).iter().map(decision).collect()
    }

    #[track_caller]
    fn search(&self, sought: &str, body: &Value) -> Value {
        self.post(&format!("search/{sought}"), body).ok()["results"].take()
    }
}

/// 2.3
fn decision(answer: &Value) -> bool {
    assert!(answer.get("context").is_none_or(Value::is_object));
    answer["decision"].as_bool().unwrap()
}

fn on_both_families(check: impl Fn(&Pdp)) {
    let server = Server::start_https(POLICY);
    assert!(server.url.starts_with("https://"));
    ["/access/v1", "/api/v1/authz/v1"]
        .into_iter()
        .for_each(|base| check(&Pdp { http: server.admin(), base }));
}

fn having(name: &str, properties: Value) -> Value {
    with(&entity(name), json!({"properties": properties}))
}

fn active() -> Value {
    having("record:record-1", json!({"status": "active"}))
}

fn archived() -> Value {
    having("record:record-2", json!({"status": "archived"}))
}

fn admin_bob() -> Value {
    having("user:bob", json!({"role": "admin"}))
}

fn alice_reads() -> Value {
    question("user:alice", "read", "record:record-1")
}

fn bob_writes() -> Value {
    question("user:bob", "write", "record:record-1")
}

fn in_context(body: &Value) -> Value {
    with(body, json!({"context": {"time": "2025-06-27T18:03-07:00", "ip": "192.168.1.1"}}))
}

/// `path` is a member, or `member.inner`.
fn without(body: &Value, path: &str) -> Value {
    let mut body = body.clone();
    let (object, key) = match path.split_once('.') {
        Some((outer, inner)) => (&mut body[outer], inner),
        None => (&mut body, path),
    };
    object.as_object_mut().unwrap().remove(key).unwrap();
    body
}

#[test]
fn single_evaluations() {
    on_both_families(|pdp| {
        // 2.2.1 to 2.2.3
        assert!(pdp.decide(&alice_reads()));
        assert!(pdp.decide(&question("user:alice", "write", "record:record-1")));
        assert!(pdp.decide(&question("user:bob", "read", "record:record-1")));
        assert!(!pdp.decide(&bob_writes()));
        assert!(pdp.decide(&in_context(&alice_reads())));
        // 2.2.4 to 2.2.7
        let writes = |who| with(&bob_writes(), json!({"subject": who, "resource": archived()}));
        assert!(!pdp.decide(&writes(entity("user:alice"))));
        assert!(pdp.decide(&writes(admin_bob())));
        for soft in [true, false] {
            let delete = json!({"action": {"name": "delete", "properties": {"soft": soft}}});
            assert_eq!(pdp.decide(&with(&alice_reads(), delete)), soft);
        }
        // 2.2.8
        assert!(pdp.decide(&json!({
            "subject": having("user:alice", json!({"department": "Sales", "role": "manager"})),
            "action": {"name": "read", "properties": {"method": "GET"}},
            "resource": having("record:record-1", json!({"status": "active", "owner": "bob"})),
        })));
        // 2.2.9
        assert!(pdp.decide(&with(&alice_reads(), json!({"foo": "bar", "futureField": {"nested": true}}))));
        // 2.6
        assert!((0..5).all(|_| pdp.decide(&alice_reads()) && !pdp.decide(&bob_writes())));
    });
}

#[test]
fn malformed_requests_and_request_ids() {
    on_both_families(|pdp| {
        // 2.4.1 and 2.4.2
        let members = "subject action resource subject.type subject.id action.name resource.type resource.id";
        for (member, operation) in members.split(' ').flat_map(|it| [(it, "evaluation"), (it, "evaluations")])
        {
            let refusal = pdp.post(operation, &without(&alice_reads(), member)).with_status(400);
            assert!(refusal.to_string().contains(&format!("`{member}` is missing")), "{refusal}");
        }
        for operation in ["evaluation", "evaluations", "search/subject", "search/resource", "search/action"] {
            let route = format!("POST {}/{operation}", pdp.base);
            // 2.4.3 to 2.4.6
            let typed = |kind| pdp.http.request(&route).header("content-type", kind);
            Reply::to(typed("text/plain").body(alice_reads().to_string())).with_status(400);
            pdp.http.send(&route, r#"{"subject": {"#).with_status(400);
            pdp.http.send(&route, "").with_status(400);
            pdp.post(operation, &with(&alice_reads(), json!({"subject": "alice"}))).with_status(400);
            pdp.post(operation, &with(&alice_reads(), json!({"action": {"name": 123}}))).with_status(400);
            // 2.5 and 5
            let named = typed("application/json; charset=utf-8").header("X-Request-ID", "any text, 17");
            let reply = Reply::to(named.body(alice_reads().to_string()));
            assert_eq!(
                (reply.status, reply.headers["x-request-id"].to_str().unwrap()),
                (200, "any text, 17")
            );
            assert!(!pdp.post(operation, &alice_reads()).headers["x-request-id"].is_empty());
        }
    });
}

#[test]
fn batches() {
    on_both_families(|pdp| {
        let (alice, read, write) = (entity("user:alice"), json!({"name": "read"}), json!({"name": "write"}));
        let (first, second) = (entity("record:record-1"), entity("record:record-2"));
        // 3.2.1 and 3.2.6
        let both = json!([{"resource": first}, {"resource": second}]);
        assert_eq!(pdp.batch(&json!({"subject": alice, "action": read, "evaluations": both})).len(), 2);
        let replaced = json!({"evaluations": [{}, {"context": {"source": "batch"}}]});
        assert_eq!(pdp.batch(&with(&in_context(&alice_reads()), replaced)).len(), 2);
        let yes_then_no = [
            // 3.2.2, 3.2.3, 3.2.5, 3.2.7 and 3.4.1
            json!({"subject": entity("user:bob"), "resource": first, "evaluations": [{"action": read}, {"action": write}]}),
            json!({"subject": alice, "action": write, "evaluations": [{"resource": active()}, {"resource": archived()}]}),
            json!({"evaluations": [alice_reads(), bob_writes()]}),
            json!({"subject": alice, "action": write, "resource": active(), "evaluations": [{}, {"resource": archived()}]}),
            json!({"subject": alice, "action": read, "options": {"evaluations_semantic": "execute_all"}, "evaluations": [{"resource": first}, {}]}),
        ];
        yes_then_no.iter().for_each(|batch| assert_eq!(pdp.batch(batch), [true, false], "{batch}"));
        // 3.2.4
        let people = json!([{"subject": alice}, {"subject": admin_bob()}]);
        assert_eq!(
            pdp.batch(&json!({"action": write, "resource": archived(), "evaluations": people})),
            [false, true]
        );
        // 3.4.2 and 3.4.3
        for body in [alice_reads(), with(&alice_reads(), json!({"evaluations": []}))] {
            assert_eq!(pdp.post("evaluations", &body).ok(), json!({"decision": true}));
        }
    });
}

#[test]
fn searches() {
    on_both_families(|pdp| {
        // 4.2.1 to 4.2.4
        let readers = question("user", "read", "record:record-1");
        for body in [&readers, &in_context(&readers), &alice_reads()] {
            assert_eq!(pdp.search("subject", body), json!([entity("user:alice"), entity("user:bob")]));
        }
        let writers = with(&question("user", "write", "record"), json!({"resource": archived()}));
        assert_eq!(pdp.search("subject", &writers), json!([entity("user:bob")]));
        // 4.3.1 to 4.3.4
        let readable = question("user:alice", "read", "record");
        for body in [&readable, &in_context(&readable), &alice_reads()] {
            assert_eq!(pdp.search("resource", body), json!([entity("record:record-1")]));
        }
        let writable = with(&question("user", "write", "record"), json!({"subject": admin_bob()}));
        assert_eq!(pdp.search("resource", &writable), json!([entity("record:record-2")]));
        // 4.4.1 to 4.4.3
        let actions = without(&alice_reads(), "action");
        for body in [&actions, &in_context(&actions)] {
            assert_eq!(pdp.search("action", body), json!([{"name": "read"}, {"name": "write"}]));
        }
        let of_bob = json!({"subject": admin_bob(), "resource": archived()});
        assert_eq!(pdp.search("action", &of_bob), json!([{"name": "write"}]));

        // 4.5
        let page = |page| pdp.post("search/subject", &with(&readers, json!({"page": page}))).ok();
        let first = page(json!({"limit": 1}));
        assert_eq!(first["results"], json!([entity("user:alice")]));
        let last = page(json!({"token": text(&first["page"]["next_token"])}));
        assert_eq!((&last["results"], text(&last["page"]["next_token"])), (&json!([entity("user:bob")]), ""));

        // 4.6
        for (sought, subject, resource) in [
            ("subject", "user", "record:nonexistent"),
            ("subject", "spaceship", "record:record-1"),
            ("subject", "user", "spaceship:record-1"),
            ("resource", "user:nonexistent-user", "record"),
            ("resource", "user:alice", "spaceship"),
            ("resource", "spaceship:alice", "record"),
            ("action", "user:nonexistent-user", "record:record-1"),
            ("action", "user:alice", "spaceship:record-1"),
            ("action", "spaceship:alice", "record:record-1"),
        ] {
            assert_eq!(pdp.search(sought, &question(subject, "read", resource)), json!([]));
        }
        // 4.7.1 and 4.7.2
        for (sought, member) in [
            ("subject", "action"),
            ("resource", "subject"),
            ("action", "resource"),
            ("subject", "resource.id"),
            ("resource", "subject.id"),
            ("action", "subject.id"),
        ] {
            pdp.post(&format!("search/{sought}"), &without(&alice_reads(), member)).with_status(400);
        }
    });
}

/// 6
#[test]
fn discovery() {
    let server = Server::start_https(POLICY);
    let request = server.anonymous().request("GET /.well-known/authzen-configuration");
    let mut metadata = Reply::to(request.header("host", "elsewhere.invalid")).ok();
    let endpoints = metadata.as_object_mut().unwrap();
    assert_eq!(endpoints.remove("policy_decision_point").unwrap(), server.url);
    assert!(list(&endpoints.remove("capabilities").unwrap()).iter().all(Value::is_string));
    let keys = endpoints.remove("jwks_uri").unwrap();
    server.anonymous().get(text(&keys).strip_prefix(&server.url).unwrap()).ok();
    endpoints.retain(|key, _| !["access_request_endpoint", "supported_obligations"].contains(&key.as_str()));
    assert_eq!(endpoints.len(), 5);
    assert_eq!(endpoints["access_evaluation_endpoint"], format!("{}/access/v1/evaluation", server.url));
    for url in endpoints.values() {
        server.admin().post(text(url).strip_prefix(&server.url).unwrap(), &alice_reads()).ok();
    }
}
