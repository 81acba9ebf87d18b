//! The layout of case and workload files: text in sections, each opened by a line `-- [name]`.

use std::collections::BTreeMap;

#[derive(Debug, Clone)]
pub struct Sections(BTreeMap<String, String>);

impl Sections {
    /// Text before the first section is a comment. A name that is not `known` is a typing error,
    /// which would otherwise switch a check off.
    #[track_caller]
    pub fn parse(text: &str, known: &[&str]) -> Self {
        let mut sections = BTreeMap::new();
        let mut current = &mut String::new();

        for line in text.split_inclusive('\n') {
            match line.trim_end().strip_prefix("-- [").and_then(|rest| rest.strip_suffix(']')) {
                Some(name) => {
                    assert!(known.contains(&name), "[{name}] is not one of {known:?}");
                    current = sections.entry(name.to_owned()).or_default();
                }
                None => current.push_str(line),
            }
        }
        Self(sections)
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|text| text.trim())
    }

    /// Empty if the section is missing.
    pub fn text(&self, name: &str) -> &str {
        self.get(name).unwrap_or_default()
    }
}
