//! Templates for topics and keys, in GoldenGate's words. What follows from the table is filled in once.

use ogg_core::names::{GroupName, TableName};
use ogg_core::row::{Cell, Image};

use super::error::KafkaFault;
use crate::outlet::encoder::{Field, Layout};
use crate::outlet::unsent;
use crate::{Error, Fault, WriteId};

type Result<T> = std::result::Result<T, KafkaFault>;

const TEMPLATE_BYTES_MAX: usize = 1000;

pub struct Names<'a> {
    pub catalog: &'a str,
    pub table: &'a TableName,
    pub group: &'a GroupName,
}

#[derive(Debug, PartialEq)]
enum Word {
    Text(String),
    PrimaryKeys,
    Column(String),
    Null,
}

enum Piece {
    Text(String),
    /// With whether it stands beside others, so that a `_` in it must not pass for theirs.
    Column(Field, bool),
}

pub struct KeyTemplate {
    pieces: Vec<Piece>,
    pub has_whole_key: bool,
}

/// Finds what is wrong with them for any table.
pub fn check(topic_template: &str, key_template: Option<&str>) -> Result<()> {
    let (table, group) = (TableName::new("s", "t"), "g".parse().expect("a valid group name"));
    let names = Names { catalog: "c", table: &table, group: &group };

    topic(topic_template, &names)?;
    key_template.map_or(Ok(()), |key| words(key, &names).map(drop))
}

pub fn topic(template: &str, names: &Names<'_>) -> Result<String> {
    let text = |word| match word {
        Word::Text(text) => Ok(text),
        _ => Err(KafkaFault::RowInName(template.to_owned())),
    };
    words(template, names)?.into_iter().map(text).collect()
}

/// Whether the template tells two tables apart, and yet they get one topic: `"a.b".c` and `a."b.c"`.
/// One that leaves out what they differ in is meant to join them.
pub fn collide(template: &str, one: &Names<'_>, other: &TableName) -> Result<bool> {
    let spellings = |table: &TableName| {
        let fenced = TableName::new(format!("{}\0", table.schema), format!("{}\0", table.table));
        let [plain, fenced] =
            [table, &fenced].map(|table| topic(template, &Names { table, ..*one }));
        Ok((legal(&plain?), fenced?))
    };
    let (one, other) = (spellings(one.table)?, spellings(other)?);

    Ok(one.0 == other.0 && one.1 != other.1)
}

/// Whether its name has what the default template or `legal` puts in.
pub fn is_ambiguous(table: &TableName) -> bool {
    let is_code = |rest: &str| rest.bytes().take(4).filter(u8::is_ascii_hexdigit).count() == 4;

    [&table.schema, &table.table]
        .iter()
        .any(|name| name.contains('.') || name.split("_u").skip(1).any(is_code))
}

/// With `_u` and the code of each character that a topic's name cannot have. A bare `_` would give
/// `订单` and `客户` one topic, in which their keys would replace each other.
pub fn legal(topic: &str) -> String {
    let spelled = |unit: u16| match u8::try_from(unit) {
        Ok(c) if c.is_ascii_alphanumeric() || b"._-".contains(&c) => char::from(c).to_string(),
        _ => format!("_u{unit:04x}"),
    };
    topic.encode_utf16().map(spelled).collect()
}

impl KeyTemplate {
    /// `None` if the records are to have no key.
    pub fn new(template: &str, names: &Names<'_>, layout: &Layout) -> Result<Option<Self>> {
        let words = words(template, names)?;
        let key = Vec::from_iter(layout.key());
        let mut pieces = Vec::new();

        for word in words {
            match word {
                Word::Null => {}
                Word::Text(text) => pieces.push(Piece::Text(text)),
                Word::Column(name) => {
                    let fields = || layout.fields.iter();
                    let exact = fields().find(|field| field.name == name);
                    let field =
                        exact.or_else(|| fields().find(|it| it.name.eq_ignore_ascii_case(&name)));
                    let missing = || KafkaFault::NoColumn {
                        column: name.clone(),
                        table: layout.table.clone(),
                    };

                    pieces.push(Piece::Column(field.ok_or_else(missing)?.clone(), false));
                }
                Word::PrimaryKeys => {
                    for (at, &field) in key.iter().enumerate() {
                        pieces.extend((at > 0).then(|| Piece::Text("_".to_owned())));
                        pieces.push(Piece::Column(field.clone(), key.len() > 1));
                    }
                }
            }
        }
        let is_in = |field: &&Field| {
            pieces.iter().any(|it| matches!(it, Piece::Column(it, _) if it.column == field.column))
        };
        let has_whole_key = !key.is_empty() && key.iter().all(is_in);

        Ok((!pieces.is_empty()).then_some(Self { pieces, has_whole_key }))
    }

    /// In the order in which a key has their values.
    pub fn columns(&self) -> Vec<String> {
        let name = |piece: &Piece| match piece {
            Piece::Column(field, _) => Some(field.name.clone()),
            Piece::Text(_) => None,
        };
        self.pieces.iter().filter_map(name).collect()
    }

    #[inline]
    pub fn write(
        &self,
        id: WriteId,
        row: Image<'_>,
        older: Image<'_>,
        out: &mut Vec<u8>,
    ) -> crate::Result<()> {
        for piece in &self.pieces {
            let (field, is_one_of_several) = match piece {
                Piece::Column(field, is_one_of_several) => (field, *is_one_of_several),
                Piece::Text(text) => {
                    out.extend_from_slice(text.as_bytes());
                    continue;
                }
            };
            let start = out.len();

            match row.cell(field.column).or(older.cell(field.column)) {
                Cell::Null => {}
                Cell::Value(value) => {
                    field.write_text(value, out).map_err(|it| unsent(id, field.misfit(it)))?;
                }
                Cell::Absent => {
                    let fault = KafkaFault::KeyNotLogged(field.name.clone());
                    return Err(Error::new(Fault::Rejected, fault).in_write(id));
                }
            }
            if is_one_of_several && memchr::memchr2(b'_', b'\\', &out[start..]).is_some() {
                for c in out.split_off(start) {
                    out.extend(matches!(c, b'_' | b'\\').then_some(b'\\').into_iter().chain([c]));
                }
            }
        }
        Ok(())
    }
}

fn words(template: &str, names: &Names<'_>) -> Result<Vec<Word>> {
    let malformed = || KafkaFault::BadTemplate(template.chars().take(100).collect());
    let (mut found, mut rest) = (Vec::new(), template);

    if template.is_empty() || template.len() > TEMPLATE_BYTES_MAX {
        return Err(malformed());
    }
    while let Some((text, opened)) = rest.split_once("${") {
        let mut depth = 1;
        let is_end = |c: char| {
            depth += i32::from(c == '{') - i32::from(c == '}');
            depth == 0
        };
        let (keyword, after) = opened.split_once(is_end).ok_or_else(malformed)?;

        found.extend((!text.is_empty()).then(|| Word::Text(text.to_owned())));
        found.push(word(keyword, names)?.ok_or_else(malformed)?);
        rest = after;
    }
    found.extend((!rest.is_empty()).then(|| Word::Text(rest.to_owned())));
    Ok(found)
}

/// `None` if there is no such keyword.
fn word(keyword: &str, names: &Names<'_>) -> Result<Option<Word>> {
    let TableName { schema, table } = names.table;
    let call = keyword.strip_suffix(']').and_then(|it| it.split_once('['));
    let (keyword, argument) = call.unwrap_or((keyword, ""));

    Ok(Some(match (keyword.to_ascii_lowercase().as_str(), argument) {
        ("catalogname", "") => Word::Text(names.catalog.to_owned()),
        ("schemaname", "") => Word::Text(schema.clone()),
        ("tablename", "") => Word::Text(table.clone()),
        ("fullyqualifiedtablename", "") => Word::Text(format!("{schema}.{table}")),
        ("groupname", "") => Word::Text(names.group.to_string()),
        ("tolowercase", inner) => Word::Text(topic(inner, names)?.to_lowercase()),
        ("touppercase", inner) => Word::Text(topic(inner, names)?.to_uppercase()),
        ("primarykeys", "") => Word::PrimaryKeys,
        ("columnvalue", column) if !column.is_empty() => Word::Column(column.to_owned()),
        ("null", "") => Word::Null,
        _ => return Ok(None),
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_topic_is_spelled_from_the_table_s_names() {
        let (table, group) = (TableName::new("Shop", "ord${er}"), "rep1".parse().unwrap());
        let names = Names { catalog: "db", table: &table, group: &group };
        let spelled = |template| topic(template, &names).map(|it| legal(&it)).ok();

        let template = "${groupName}-${toLowerCase[${catalogName}.${schemaName}]}.${tablename}";
        assert_eq!(spelled(template).as_deref(), Some("REP1-db.shop.ord_u0024_u007ber_u007d"));
        assert_eq!(legal("a.订单"), "a._u8ba2_u5355");

        for bad in ["", "${tableName", "${table}", "${primaryKeys}", "${toLowerCase[]}"] {
            assert_eq!(spelled(bad), None, "{bad}");
        }
    }

    #[test]
    fn tables_collide_unless_the_template_means_to_join_them() {
        for (template, one, other, expected) in [
            ("${schemaName}.${tableName}", ("a.b", "c"), ("a", "b.c"), true),
            ("${toLowerCase[${fullyQualifiedTableName}]}", ("a.b", "c"), ("a", "b.c"), true),
            ("${schemaName}_${tableName}", ("a_b", "c"), ("a", "b_c"), true),
            ("${tableName}", ("s", "a b"), ("s", "a_u0020b"), true),
            ("${schemaName}.${tableName}", ("a.b", "c"), ("a.b", "c"), false),
            ("${tableName}", ("east", "t"), ("west", "t"), false),
            ("all", ("a.b", "c"), ("a", "b.c"), false),
        ] {
            let [table, other] = [one, other].map(|(schema, table)| TableName::new(schema, table));
            let names = Names { catalog: "db", table: &table, group: &"rep1".parse().unwrap() };

            assert_eq!(collide(template, &names, &other).unwrap(), expected, "{template} {table}");
        }
    }
}
