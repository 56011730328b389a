//! Every seed and finding, through its target.

use std::fs;
use std::panic::catch_unwind;
use std::path::Path;

use sayso_fuzz::TARGETS;

#[test]
fn every_seed_and_finding_keeps_its_properties() {
    let seeds = Path::new(env!("CARGO_MANIFEST_DIR")).join("seeds");
    assert_eq!(fs::read_dir(&seeds).unwrap().count(), TARGETS.len());
    let mut failed = Vec::new();
    for (name, target) in TARGETS {
        for file in fs::read_dir(seeds.join(name)).unwrap().map(|entry| entry.unwrap().path()) {
            let bytes = fs::read(&file).unwrap();
            failed.extend(catch_unwind(|| target(&bytes)).err().map(|_| file));
        }
    }
    assert!(failed.is_empty(), "{failed:#?}");
}
