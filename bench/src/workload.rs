//! The files in `bench/workloads`, which `bench/README.md` describes.

use std::fs;
use std::path::Path;

use ogg_testkit::Sections;
use regex::{Captures, Regex};

use crate::measure::Size;

const SECTIONS: [&str; 5] = ["count", "both", "changes", "repeat", "round-trip"];

#[derive(Debug)]
pub struct Workload {
    /// Such as `postgres.tpcb`.
    pub name: String,
    text: String,
}

/// A workload at one size.
#[derive(Debug)]
pub struct Work {
    /// The number of row changes.
    pub count: u64,
    pub schema: String,
    pub changes: String,
    pub repeat: u64,
    pub round_trip_ms: Option<u64>,
}

impl Workload {
    pub fn all() -> Vec<Self> {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("workloads");
        let read = |entry: fs::DirEntry| {
            let name = entry.file_name().to_str()?.strip_suffix(".sql")?.to_owned();
            Some(Self { name, text: fs::read_to_string(entry.path()).expect("to read a workload") })
        };

        let entries = fs::read_dir(folder).expect("to list the workloads").flatten();
        let mut all: Vec<_> = entries.filter_map(read).collect();
        all.sort_by(|left, right| left.name.cmp(&right.name));
        all
    }

    pub fn engine(&self) -> &str {
        self.name.split('.').next().unwrap_or_default()
    }

    pub fn at(&self, size: Size) -> Work {
        let scaled = Regex::new(r"scaled\((\d+)\)").expect("a valid pattern");
        let text = scaled.replace_all(&self.text, |found: &Captures| {
            size.of(found[1].parse().expect("digits")).to_string()
        });

        let sections = Sections::parse(&text, &SECTIONS);
        let number = |name| sections.get(name).map(|text| text.parse().expect("a whole number"));
        Work {
            count: number("count").expect("a [count] section"),
            schema: sections.text("both").to_owned(),
            changes: sections.text("changes").to_owned(),
            repeat: number("repeat").unwrap_or(1),
            round_trip_ms: number("round-trip"),
        }
    }
}
