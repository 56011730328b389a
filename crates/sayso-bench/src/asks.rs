//! Ask and just-in-time requests over HTTP on loopback, with a key and with a JWT for a bearer.
//!
//! The server and its callers are in this one process, and share its cores.

use std::net::Ipv4Addr;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use sayso::file::PolicyFile;
use sayso::policy::Subject;
use sayso::{TokenKind, TokenRequest};
use sayso_server::{Config, Server};
use serde_json::{Value, json};
use tokio::task::JoinSet;

const POLICY: &str = "
agents: [{id: worker, capabilities: [invoices.read]}]
tuples: ['group:clerks#member@agent:worker', 'file_access:report#read@group:clerks#member']
policies: [{name: no-deletes, effect: deny, action: delete}]
";
const WARM_UP: Duration = Duration::from_secs(1);
/// As many as add nothing to a request's risk.
const REQUESTS_PER_TASK: usize = 20;

#[derive(Clone, Copy, Debug)]
enum Work {
    /// One that a capability grants, one that a tuple grants, and one that a policy denies, in turn.
    Ask,
    /// A request that is approved at once.
    JitRequest,
    /// That, and the fetch of its token.
    JitToken,
}

#[derive(Clone)]
struct Agent {
    http: reqwest::Client,
    base: String,
    bearer: String,
}

pub(crate) async fn run(callers: &[usize], database_url: Option<&str>, round: Duration) -> Result<()> {
    let (sayso, _folder) = crate::worker::durable(database_url, "asks").await?;
    let admin = sayso.admin();
    admin.apply(PolicyFile::parse("bench.yaml", POLICY)?.document).await?;
    let key = admin.create_token(TokenRequest::new(Subject::Agent("worker"))?).await?.secret;
    let secret = admin.rotate_token("worker", TokenKind::ClientSecret).await?.secret;

    let server =
        Server::bind(Config { listen: (Ipv4Addr::LOCALHOST, 0).into(), ..Config::default() }).await?;
    let base = format!("{}/orgs/{}/api/v1", server.url(), sayso.organization().slug);
    let serving = tokio::spawn(server.run(sayso.clone(), std::future::pending()));
    let http = reqwest::Client::builder().no_proxy().build()?;
    let form = [("grant_type", "client_credentials"), ("client_id", "worker"), ("client_secret", &secret)];
    let issued: Value = http.post(format!("{base}/oauth/token")).form(&form).send().await?.json().await?;

    for (credential, bearer) in [("key", &*key), ("jwt", text(&issued, "access_token")?)] {
        let agent = Agent { http: http.clone(), base: base.clone(), bearer: bearer.into() };
        for work in [Work::Ask, Work::JitRequest, Work::JitToken] {
            for &callers in callers {
                drive(&agent, work, callers, WARM_UP).await?;
                let started = Instant::now();
                let latencies = drive(&agent, work, callers, round).await?;
                let per_second = latencies.len() as f64 / started.elapsed().as_secs_f64();
                let ms = |percent| crate::percentile(&latencies, percent);
                let figures = json!({
                    "work": format!("{work:?}"), "credential": credential, "callers": callers,
                    "per_s": per_second.round(), "p50_ms": ms(50), "p99_ms": ms(99),
                });
                println!("{figures}");
            }
        }
    }
    serving.abort();
    Ok(sayso.close().await?)
}

/// Gives the times, sorted. Opening and completing tasks counts in the rate, and not in the times.
async fn drive(agent: &Agent, work: Work, callers: usize, time: Duration) -> Result<Vec<Duration>> {
    let (deadline, mut tasks) = (Instant::now() + time, JoinSet::new());
    for agent in std::iter::repeat_n(agent.clone(), callers) {
        tasks.spawn(async move {
            let mut latencies = Vec::new();
            while Instant::now() < deadline {
                match work {
                    Work::Ask => agent.ask(&mut latencies).await?,
                    jit => agent.task(matches!(jit, Work::JitToken), &mut latencies).await?,
                }
            }
            anyhow::Ok(latencies)
        });
    }
    let mut latencies = tasks.join_all().await.into_iter().collect::<Result<Vec<_>>>()?.concat();
    latencies.sort();
    Ok(latencies)
}

impl Agent {
    async fn post(&self, path: &str, body: &Value) -> Result<Value> {
        let request = self.http.post(format!("{}/{path}", self.base)).bearer_auth(&self.bearer).json(body);
        Ok(request.send().await?.error_for_status()?.json().await?)
    }

    async fn ask(&self, latencies: &mut Vec<Duration>) -> Result<()> {
        for (action, expected) in [
            ("invoices.read", "capability"),
            ("file_access.read", "pdp"),
            ("invoices.delete", "deny_override"),
        ] {
            let (body, started) = (json!({"action": action, "context": {"id": "report"}}), Instant::now());
            let answer = self.post("agents/ask", &body).await?;
            latencies.push(started.elapsed());
            let is_right = answer.get("allowed") == Some(&json!(expected != "deny_override"));
            ensure!(is_right && text(&answer, "decided_by")? == expected, "a wrong answer: {answer}");
        }
        Ok(())
    }

    async fn task(&self, takes_tokens: bool, latencies: &mut Vec<Duration>) -> Result<()> {
        let task = self.post("jit/task", &json!({})).await?;
        let task = text(&task, "task_id")?;
        let details = json!({"type": "file_access", "actions": ["read"], "identifier": "report"});
        let body = json!({"task_id": task, "authorization_details": details});
        for _ in 0..REQUESTS_PER_TASK {
            let started = Instant::now();
            let request = self.post("jit/request", &body).await?;
            ensure!(text(&request, "status")? == "approved", "a wrong answer: {request}");
            if takes_tokens {
                let path = format!("jit/request/{}/token", text(&request, "request_id")?);
                text(&self.post(&path, &json!({})).await?, "access_token")?;
            }
            latencies.push(started.elapsed());
        }
        self.post(&format!("jit/task/{task}/complete"), &json!({})).await.map(drop)
    }
}

fn text<'a>(answer: &'a Value, name: &str) -> Result<&'a str> {
    answer.get(name).and_then(Value::as_str).with_context(|| format!("an answer has no `{name}`"))
}
