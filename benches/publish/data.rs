//! Seeded Spark output: most reports are about 1 KB and a few are far larger, for a mean near 2 KB.

use std::fs::File;
use std::io::{BufWriter, Write};

use tempfile::TempDir;

pub fn generate(reports: u64, parts: u64) -> TempDir {
    let (folder, mut random) = (crate::scratch(), fastrand::Rng::with_seed(1));
    for part in 0..parts {
        let mut file = BufWriter::new(File::create(folder.path().join(format!("part-{part}.json"))).unwrap());
        for id in (part..reports).step_by(parts as usize) {
            let versions = (8.0 / random.f64().powf(0.7)).min(3_000.0) as u32;
            let items: Vec<_> = (0..versions).map(|minor| version(minor, random.u32(..100_000))).collect();
            writeln!(file, r#"{{"PackageId":"Example.Package{id}","Items":[{}]}}"#, items.join(",")).unwrap();
        }
        file.flush().unwrap();
    }
    File::create(folder.path().join("_SUCCESS")).unwrap();
    folder
}

fn version(minor: u32, downloads: u32) -> String {
    format!(r#"{{"Version":"2.{minor}.0","ClientName":"Example CLI","Operation":"Restore","Downloads":{downloads}}}"#)
}
