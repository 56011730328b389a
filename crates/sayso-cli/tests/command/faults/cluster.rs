//! A PostgreSQL server of the test's own, and three nodes that each reach it through a proxy.

use std::collections::BTreeMap;
use std::process::Command;
use std::sync::{Mutex, RwLock};
use std::time::{Duration, Instant};

use sayso::store::Row;
use serde_json::Value;

use super::NODES;
use super::calls::Grant;
use super::history::{Call, Entry, Fault, History};
use crate::proxy::Proxy;
use crate::shop::ACTIONS;
use crate::support::{Home, Http, Run, Server, at_once, eventually, list, text};

const POLICY: &str = r#"agents: [{id: bot}]
users: [{id: maria}, {id: noor}]
tuples:
  - doc:open#edit@agent:bot
  - group:editors#member@user:maria
  - group:editors#member@user:noor
policies:
  - {name: large, effect: require_approval, when: "has(input.large)", approvers: "group:editors#member"}
"#;
pub(super) const ADMIN: &str = "the-token-of-the-fault-tests-admin";

pub(super) struct Cluster {
    /// `None` while it is dead, so that no call goes to a port that another test may have taken.
    nodes: [RwLock<Option<Server>>; NODES],
    pub(super) proxies: [Proxy; NODES],
    pub(super) database: Postgres,
    home: Home,
    /// The token of the agent.
    pub(super) bot: String,
    /// Those of the two people who may approve.
    pub(super) approvers: [String; 2],
    pub(super) calls: Mutex<Vec<Call>>,
    /// Those that were acknowledged, oldest first.
    pub(super) grants: Mutex<Vec<Grant>>,
    started: Instant,
}

impl Cluster {
    pub(super) fn start() -> Self {
        let (database, home) = (Postgres(Home::new()), Home::with_policy(POLICY));
        let url = database.start();
        let proxies = [(); NODES].map(|()| Proxy::to(&url));
        let nodes = proxies.each_ref().map(|proxy| serve(&home, proxy));
        let [bot, approvers @ ..] = ["agent:bot", "user:maria", "user:noor"]
            .map(|subject| nodes[0].caller(subject).token().to_owned());
        let (nodes, (calls, grants)) = (nodes.map(|node| Some(node).into()), Default::default());
        Self { nodes, proxies, database, home, bot, approvers, calls, grants, started: Instant::now() }
    }

    pub(super) fn now(&self) -> Duration {
        self.started.elapsed()
    }

    pub(super) fn http(&self, node: usize, token: &str) -> Option<Http> {
        self.nodes[node].read().unwrap().as_ref().map(|server| server.bearing(token))
    }

    pub(super) fn signal(&self, node: usize, name: &str) {
        self.nodes[node].read().unwrap().as_ref().unwrap().signal(name);
    }

    /// `kill -9`.
    pub(super) fn kill(&self, node: usize) {
        *self.nodes[node].write().unwrap() = None;
    }

    pub(super) fn restart(&self, node: usize) {
        let server = serve(&self.home, &self.proxies[node]);
        *self.nodes[node].write().unwrap() = Some(server);
    }

    /// For when the load has stopped.
    pub(super) fn history(&self, faults: Vec<Fault>) -> History {
        let actions = at_once(NODES, |node| self.actions(node));
        History { calls: self.calls.lock().unwrap().clone(), faults, actions, audit: self.audit() }
    }

    fn actions(&self, node: usize) -> BTreeMap<String, Value> {
        let (admin, mut all) = (self.http(node, ADMIN).unwrap(), BTreeMap::new());
        let mut next = Some(ACTIONS.to_owned());
        while let Some(path) = next {
            let mut page = Value::Null;
            eventually(&format!("node {node} lists its actions"), || {
                page = admin.get(&path).body;
                page["data"].is_array()
            });
            let keyed = |state: &Value| (text(&state["action"]["idempotencyKey"]).to_owned(), state.clone());
            all.extend(list(&page["data"]).iter().map(keyed));
            next = page["next"].as_str().map(|after| format!("{ACTIONS}?after={after}"));
        }
        all
    }

    /// From a backup, which has the log as it is stored and at one moment.
    fn audit(&self) -> Vec<Entry> {
        self.home.sayso("backup backup").env("SAYSO_DATABASE_URL", &self.proxies[0].url).exits(0);
        let mut entries = Vec::new();
        for line in self.home.read("backup").lines() {
            if let Ok(Row::Audit { block, .. }) = serde_json::from_str(line) {
                // After a time and each entry's mark, of 8 bytes each.
                let packed = &block.body[8 * (1 + block.count as usize)..];
                let lines = lz4_flex::block::decompress_size_prepended(packed).unwrap();
                for (id, line) in
                    (block.last - block.count + 1..).zip(str::from_utf8(&lines).unwrap().lines())
                {
                    let fields: Value = serde_json::from_str(line).unwrap();
                    entries.push(Entry {
                        id,
                        event: text(&fields[1]).into(),
                        target: text(&fields[5]).into(),
                    });
                }
            }
        }
        entries.sort_by_key(|entry| entry.id);
        entries
    }
}

fn serve(home: &Home, proxy: &Proxy) -> Server {
    let mut serve = home.serve(&format!("--policy sayso.yaml --database-url {}", proxy.url));
    let mut server = Server::spawn(home, serve.env("SAYSO_ADMIN_TOKEN", ADMIN));
    server.admin_token = Some(ADMIN.into());
    server
}

pub(super) struct Postgres(Home);

impl Postgres {
    /// Gives its URL. It is set to answer before it has synced, so that a crash loses any commit
    /// that sayso has not made durable itself.
    pub(super) fn start(&self) -> String {
        self.script("start").arg("synchronous_commit=off").exits(0).out.trim().into()
    }

    pub(super) fn crash(&self) {
        self.script("stop").exits(0);
    }

    fn script(&self, verb: &str) -> Command {
        let mut command = self.0.program(concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/postgres"));
        command.arg(verb).arg(self.0.path(""));
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        _ = self.script("stop").output();
    }
}
