//! What a limit costs as the actions that count towards it pile up.

use anyhow::{Result, ensure};
use serde_json::json;

use crate::worker::Worker;

const SAMPLES: usize = 1000;
const FILLERS: usize = 250;

pub(crate) async fn run(actions: usize, database_url: Option<&str>) -> Result<()> {
    let (worker, mut past) = (Worker::start(database_url, "limits").await?, 0);
    for goal in [0, actions / 10, actions] {
        let each = goal.saturating_sub(past).div_ceil(FILLERS);
        past += worker.drive(FILLERS, true, move |done| done < each).await?.len();
        ensure!(worker.spent().await? == past as u64, "the ceiling has miscounted");
        let median = async |limited| {
            anyhow::Ok(crate::percentile(&worker.drive(1, limited, |done| done < SAMPLES).await?, 50))
        };
        let (unlimited, limited) = (median(false).await?, median(true).await?);
        println!("{}", json!({"past_actions": past, "limited_ms": limited, "unlimited_ms": unlimited}));
        past += SAMPLES;
    }
    worker.close().await
}
