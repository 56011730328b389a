//! Whole action cycles on a durable store, decided by the built-in rules, with an effect that does nothing.

use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::json;

use crate::worker::Worker;

const WARM_UP: Duration = Duration::from_secs(2);

pub(crate) async fn run(callers: &[usize], database_url: Option<&str>, round: Duration) -> Result<()> {
    for &callers in callers {
        let worker = Worker::start(database_url, &callers.to_string()).await?;
        let drive = |time| {
            let deadline = Instant::now() + time;
            worker.drive(callers, false, move |_| Instant::now() < deadline)
        };
        drive(WARM_UP).await?;
        let started = Instant::now();
        let latencies = drive(round).await?;
        let per_second = latencies.len() as f64 / started.elapsed().as_secs_f64();
        let ms = |percent| crate::percentile(&latencies, percent);
        println!(
            "{}",
            json!({"callers": callers, "cycles_per_s": per_second.round(), "p50_ms": ms(50), "p99_ms": ms(99)})
        );
        worker.close().await?;
    }
    Ok(())
}
