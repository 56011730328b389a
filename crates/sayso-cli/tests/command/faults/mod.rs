//! Three nodes under mixed load, through every kind of fault, judged by the history of their answers.
//!
//! `SAYSO_FAULT_SEED` chooses the load and the order and victims of the faults, though not the
//! scheduling. `SAYSO_FAULT_ROUNDS` is how many times each fault happens.

mod bad_histories;
mod calls;
mod check;
mod cluster;
mod history;
mod load;
mod nemesis;

use std::thread;

use rand::SeedableRng;
use rand::rngs::StdRng;

use self::cluster::Cluster;
use self::load::Load;

const NODES: usize = 3;

fn setting(name: &str) -> u64 {
    std::env::var(name).map_or(1, |text| text.parse().unwrap_or_else(|_| panic!("{name} is not a number")))
}

#[test]
fn promises_hold_through_every_fault() {
    let (seed, rounds) = (setting("SAYSO_FAULT_SEED"), setting("SAYSO_FAULT_ROUNDS"));
    let (cluster, mut random) = (Cluster::start(), StdRng::seed_from_u64(seed));
    let load = Load::new(&cluster);
    let faults = thread::scope(|scope| {
        let _running = load.start(scope, &mut random);
        nemesis::run(&cluster, rounds, &mut random)
    });
    load.read_back_grants();
    let history = cluster.history(faults);

    println!("seed {seed}\n{history}");
    let findings = [check::violations(&history), check::omissions(&history)].concat();
    assert!(findings.is_empty(), "with SAYSO_FAULT_SEED={seed}:\n{}", check::report(&findings));
}
