//! Comparing two definitions, of which the target's may have new names for schemas and tables.

use std::collections::BTreeSet;

use ogg_connectors::SchemaRequest;

/// A name may need them on one side only.
const NAME_QUOTES: [char; 2] = ['"', '`'];

/// Each old name with a new one.
pub struct Renames<'a>(BTreeSet<(&'a str, &'a str)>);

impl<'a> Renames<'a> {
    pub fn of(request: &'a SchemaRequest) -> Self {
        let pairs = request.tables.iter().flat_map(|it| {
            [(&*it.source.schema, &*it.target.schema), (&*it.source.table, &*it.target.table)]
        });
        Self(pairs.filter(|(old, new)| old != new).collect())
    }

    pub fn is_copy(&self, original: &str, copy: &str) -> bool {
        if self.0.is_empty() || original == copy {
            return original == copy;
        }
        let [original, copy] = [original, copy].map(|text| text.replace(NAME_QUOTES, ""));
        let (mut original, mut copy) = (original.as_str(), copy.as_str());

        while let Some(first) = original.chars().next() {
            let word = original.find(|c| !is_in_word(c)).unwrap_or(original.len());
            let (piece, rest) = original.split_at(word.max(first.len_utf8()));

            let renamed =
                self.0.iter().find_map(|(old, new)| after(original, old).zip(after(copy, new)));
            let Some(rests) = renamed.or_else(|| Some((rest, copy.strip_prefix(piece)?))) else {
                return false;
            };
            (original, copy) = rests;
        }
        copy.is_empty()
    }
}

/// What follows `name`, if `text` begins with that as a whole.
fn after<'t>(text: &'t str, name: &str) -> Option<&'t str> {
    let (start, rest) = text.split_at_checked(name.len())?;
    (start.eq_ignore_ascii_case(name) && !rest.starts_with(is_in_word)).then_some(rest)
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_names_may_differ() {
        let renames = Renames(BTreeSet::from([("shop", "new shop")]));
        let original = "select shop, é from Shop.item, workshop.shops";

        for (copy, is_copy) in [
            (r#"select shop, é from "new shop".item, workshop.shops"#, true),
            (r#"select shop, é from "new shop".item, worknew shop.shops"#, false),
            (r#"select shop, é from "new shop".items, workshop.shops"#, false),
            (r#"select shop, é from "new shop".item, workshop.shops where 1"#, false),
        ] {
            assert_eq!(renames.is_copy(original, copy), is_copy, "{copy}");
        }
    }
}
