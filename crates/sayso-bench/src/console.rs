//! Every page of the console, timed over HTTP on a store with a long history and on one with a tenth of it.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use reqwest::header::{COOKIE, SET_COOKIE};
use sayso::file::PolicyFile;
use sayso::{ActionRequest, Clock, HOUR, Millis, Report, Sayso, SystemClock};
use sayso_server::{Config, Server};
use serde_json::json;
use tokio::task::JoinSet;

const AGENTS: usize = 20;
const FILLERS: usize = 500;
const SAMPLES: usize = 21;
/// The history ends now, and is within the retention of inputs.
const HISTORY: Millis = 28 * 24 * HOUR;
const POLICY: &str = "
users: [{id: maria}]
tuples: ['permission:invoice.*#grantee@agent:*']
policies:
  - {name: large, effect: require_approval, action: pay, approvers: 'user:maria'}
  - {name: never, effect: deny, action: delete}
limits: [{name: daily, action: pay, window: 24h, spend: {amountMinor: 1000000000, currency: USD}}]
servers: {billing: {}}
";
/// `OLDEST` stands for the first action's id, and `MIDDLE` for the day halfway through the history.
const PAGES: [&str; 21] = [
    "",
    "/waiting",
    "/actions/OLDEST",
    "/activity",
    "/activity?range=30d",
    "/activity?agent=agent-7",
    "/activity?status=pending",
    "/activity?status=failed",
    "/activity?agent=idle&status=ready",
    "/activity/log",
    "/activity/log?agent=agent-7",
    "/activity/log?event=none",
    "/activity/log?until=MIDDLE",
    "/agents",
    "/agents/agent-0",
    "/agents/idle",
    "/explorer?subject=agent:agent-7&action=pay&resource=invoice:1",
    "/explorer/who?action=pay&resource=invoice:1",
    "/explorer/what?subject=agent:agent-7&action=pay&type=invoice",
    "/policies",
    "/servers",
];

pub(crate) async fn run(actions: usize, database_url: Option<&str>) -> Result<()> {
    let (tenth, all) = (times(actions / 10, database_url).await?, times(actions, database_url).await?);
    for ((page, tenth), all) in PAGES.iter().zip(tenth).zip(all) {
        println!(
            "{}",
            json!({"page": format!("/console{page}"), "actions": actions, "ms": all, "ms_at_a_tenth": tenth})
        );
    }
    Ok(())
}

/// The median time of each page.
async fn times(actions: usize, database_url: Option<&str>) -> Result<Vec<Option<f64>>> {
    let behind = Arc::new(AtomicI64::new(HISTORY));
    let clock = Arc::clone(&behind);
    let (builder, _folder) = crate::worker::on_store(database_url, &format!("console_{actions}")).await?;
    let sayso = builder.clock(move || SystemClock.now() - clock.load(Relaxed)).build().await?;
    let (started, oldest) = (Instant::now(), fill(&sayso, actions, behind).await?);
    eprintln!("{actions} actions stored in {:.0?}", started.elapsed());

    let server = Server::bind(Config { listen: ([127, 0, 0, 1], 0).into(), ..Config::default() }).await?;
    let (url, link) = (format!("{}/console", server.url()), sayso.admin().console_link(None).await?.secret);
    let serving = tokio::spawn(server.run(sayso.clone(), std::future::pending()));
    let http = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none()).build()?;
    let admitted = http.post(format!("{url}/sign-in")).form(&[("link", link)]).send().await?;
    let cookie = admitted.headers().get(SET_COOKIE).context("no session")?.to_str()?.split(';').next();
    let middle =
        jiff::Timestamp::from_millisecond(SystemClock.now() - HISTORY / 2)?.strftime("%F").to_string();

    let mut medians = Vec::new();
    for page in PAGES.map(|page| page.replace("OLDEST", &oldest).replace("MIDDLE", &middle)) {
        let mut times = Vec::new();
        for _ in 0..SAMPLES {
            let started = Instant::now();
            let response =
                http.get(format!("{url}{page}")).header(COOKIE, cookie.unwrap_or_default()).send().await?;
            ensure!(response.status() == 200, "`{page}` answered {}", response.status());
            response.bytes().await?;
            times.push(started.elapsed());
        }
        times.sort();
        medians.push(crate::percentile(&times, 50));
    }
    serving.abort();
    sayso.close().await?;
    Ok(medians)
}

/// Gives the first action's id.
async fn fill(sayso: &Sayso, actions: usize, behind: Arc<AtomicI64>) -> Result<String> {
    let agents: String = (0..AGENTS).map(|number| format!(", {{id: agent-{number}}}")).collect();
    let policy = PolicyFile::parse("bench.yaml", &format!("{POLICY}agents: [{{id: idle}}{agents}]"))?;
    sayso.admin().apply(policy.document).await?;
    let (oldest, next, mut fillers) = (act(sayso, 0).await?, Arc::new(AtomicUsize::new(1)), JoinSet::new());
    for (sayso, next, behind) in std::iter::repeat_n((sayso.clone(), next, behind), FILLERS) {
        fillers.spawn(async move {
            while let Some(number) = Some(next.fetch_add(1, Relaxed)).filter(|number| *number < actions) {
                behind.fetch_min(HISTORY * (actions - number - 1) as i64 / actions as i64, Relaxed);
                act(&sayso, number).await?;
            }
            anyhow::Ok(())
        });
    }
    fillers.join_all().await.into_iter().collect::<Result<()>>()?;
    // As a server does every hour.
    sayso.purge().await?;
    Ok(oldest)
}

/// Of 1,000 actions, 60 are denied, 20 get no verdict, one is allowed and never run, and the rest run.
async fn act(sayso: &Sayso, number: usize) -> Result<String> {
    let (agent, lot) = (sayso.agent(&format!("agent-{}", number % AGENTS)), number * 37 % 1000);
    let request = |action| {
        let input = json!({"to": "billing@example.com", "number": number});
        ActionRequest::new(action, "invoice", &format!("inv-{number}")).effect("send").input(input)
    };
    let state = match lot {
        0 => agent.request(request("send")).await?,
        1..=60 => agent.request(request("delete")).await?,
        61..=80 => agent.request(request("pay").spend(12_000, "USD")).await?,
        _ => agent.start(request("send"), "bench").await?,
    };
    if let Some(lease) = &state.lease {
        agent.complete(&lease.lease_id, Report::succeeded(&true)).await?;
    }
    Ok(state.action.action_id)
}
