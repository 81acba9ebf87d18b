//! Java properties files: a producer's, and that of GoldenGate's Kafka handler.
//!
//! A handler's property that would change what consumers get is honoured or refused, never dropped.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use ogg_core::files::{self, OnFile};

use super::error::OutletError;

type Pairs = Vec<(String, String)>;

/// The handler's properties that are settings of ours under another name.
const RENAMED: [(&str, &str); 5] = [
    ("topicmappingtemplate", "topic"),
    ("keymappingtemplate", "key"),
    ("format.includeprimarykeys", "primary_keys"),
    ("format.includetokens", "tokens"),
    ("includetokens", "tokens"),
];

/// Those that can have only this value.
const FIXED: [(&str, &str); 7] = [
    ("type", "kafka"),
    ("format", "json"),
    ("mode", "op"),
    ("format.encoding", "utf-8"),
    ("format.flatten", "false"),
    ("format.treatallcolumnsasstrings", "false"),
    ("format.iso8601format", "true"),
];

/// Those that mean nothing to a consumer of JSON.
const HARMLESS: [&str; 7] = [
    "blockingsend",
    "schematopicname",
    "transactionsenabled",
    "logsuccessfullysentmessages",
    "format.prettyprint",
    "format.generateschema",
    "format.schemadirectory",
];

/// The fields that every event has, as the files of GoldenGate 21 and later list them.
const META_COLUMNS: &str = "${objectname[table]},${optype[op_type]},${timestamp[op_ts]},\
                            ${currenttimestamp[current_ts]},${position[pos]}";

/// Those that may follow them, each with the setting that adds it.
const OPTIONAL_META_COLUMNS: [(&str, &str); 2] =
    [(",${primarykeycolumns[primary_keys]}", "primary_keys"), (",${alltokens[tokens]}", "tokens")];

pub fn read(path: &Path) -> Result<Pairs, OutletError> {
    let bytes = fs::read(path).on_file("read", path)?;

    // Java reads these files as UTF-8 where it can, and else as Latin-1.
    let text = String::from_utf8(bytes)
        .unwrap_or_else(|error| error.as_bytes().iter().copied().map(char::from).collect());

    if text.contains('\0') {
        let problem = "this is not UTF-8 text. Save it as that.".to_owned();
        return Err(OutletError::Properties { path: path.to_owned(), problem });
    }
    Ok(parse(text.trim_start_matches('\u{feff}')))
}

/// The settings that a handler's file comes to, with those of its producer.
pub fn of_handler(path: &Path) -> Result<Pairs, OutletError> {
    let refuse = |problem: String| OutletError::Properties { path: path.to_owned(), problem };
    let all = BTreeMap::from_iter(read(path)?);

    let handler = all.get("gg.handlerlist").filter(|it| !it.is_empty() && !it.contains(','));
    let handler = handler.ok_or_else(|| {
        refuse("gg.handlerlist must name one handler. Give each a Replicat of its own.".into())
    })?;
    let prefix = format!("gg.handler.{handler}.");
    let own = all.iter().filter_map(|(name, value)| Some((name.strip_prefix(&prefix)?, value)));

    // GoldenGate's default format is XML.
    for (name, value) in FIXED.iter().take(2) {
        if !own.clone().any(|(it, given)| it.eq_ignore_ascii_case(name) && given == value) {
            return Err(refuse(format!(
                "OpenGG takes only a handler with {prefix}{name}={value}."
            )));
        }
    }
    let defaults = [("format", "goldengate"), ("tombstones", "false")];
    let mut pairs = Vec::from(defaults.map(|(name, value)| (name.to_owned(), value.to_owned())));

    for (given, value) in own {
        let name = given.to_ascii_lowercase();
        let look_up =
            |table: &[(&str, &'static str)]| table.iter().find(|it| it.0 == name).map(|it| it.1);

        match (name.as_str(), look_up(&RENAMED), look_up(&FIXED)) {
            (_, Some(ours), _) => pairs.push((ours.to_owned(), value.clone())),
            ("tombstones" | "checkpoint_prefix", ..) => pairs.push((name, value.clone())),
            ("kafkaproducerconfigfile", ..) => {
                // GoldenGate finds it on the class path, which has the folder of this file.
                let beside = files::folder_of(path).join(value);
                pairs.extend(read(if beside.exists() { &beside } else { Path::new(value) })?);
            }
            ("format.metacolumnstemplate", ..) => {
                let mut fields = value.replace(' ', "");

                for (field, setting) in OPTIONAL_META_COLUMNS {
                    if fields.contains(field) {
                        fields = fields.replace(field, "");
                        pairs.push((setting.to_owned(), "true".to_owned()));
                    }
                }
                if fields != META_COLUMNS {
                    return Err(refuse(format!("OpenGG has only {prefix}{given}={META_COLUMNS}.")));
                }
            }
            (_, _, Some(only)) if value.eq_ignore_ascii_case(only) => {}
            (_, _, Some(only)) => {
                return Err(refuse(format!("OpenGG has only {prefix}{given}={only}.")));
            }
            (name, ..) if HARMLESS.contains(&name) => {}
            _ => {
                return Err(refuse(format!(
                    "OpenGG has no {prefix}{given}. Remove it, if the consumers can do without."
                )));
            }
        }
    }
    Ok(pairs)
}

fn parse(text: &str) -> Pairs {
    let mut lines = text.lines().map(str::trim);
    let mut pairs = Vec::new();

    while let Some(line) = lines.find(|line| !line.is_empty() && !line.starts_with(['#', '!'])) {
        let mut line = line.to_owned();

        while (line.len() - line.trim_end_matches('\\').len()) % 2 == 1 {
            line.pop();
            line += lines.next().unwrap_or_default();
        }
        let (name, rest) = line.split_at(line.find(['=', ':', ' ', '\t']).unwrap_or(line.len()));
        let rest = rest.trim_start();
        let value = rest.strip_prefix(['=', ':']).unwrap_or(rest).trim_start();

        pairs.push((name.to_owned(), unescaped(value)));
    }
    pairs
}

fn unescaped(text: &str) -> String {
    let (mut plain, mut rest) = (String::new(), text.chars());

    while let Some(c) = rest.next() {
        plain.extend(match (c, (c == '\\').then(|| rest.next()).flatten()) {
            (_, Some('t')) => Some('\t'),
            (_, Some('n')) => Some('\n'),
            (_, Some('r')) => Some('\r'),
            (_, Some('u')) => {
                let digits = String::from_iter(rest.by_ref().take(4));
                u32::from_str_radix(&digits, 16).ok().and_then(char::from_u32)
            }
            (c, escaped) => escaped.or(Some(c)),
        });
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings(handler: &str) -> Result<String, String> {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("kafka.props");
        let producer = "\u{feff}# brokers\r\nbootstrap.servers : a:1,\\\r\n   b:2 \r\nclient.id \\u00e9\\\\\r\n";
        let head = "gg.handlerlist = k\ngg.log=log4j\ngg.handler.k.type=kafka\n";

        fs::write(folder.path().join("producer.properties"), producer).unwrap();
        fs::write(&path, format!("{head}{handler}")).unwrap();

        let shown =
            |pairs: Pairs| Vec::from_iter(pairs.iter().map(|(a, b)| format!("{a}={b}"))).join(" ");
        of_handler(&path).map(shown).map_err(|error| error.to_string())
    }

    #[test]
    fn a_handler_s_file_is_read_as_sites_write_it() {
        let found = settings(
            "gg.handler.k.format=json\ngg.handler.k.BlockingSend =false\n\
             gg.handler.k.KafkaProducerConfigFile=producer.properties\n\
             gg.handler.k.topicMappingTemplate=${tableName}\ngg.handler.other.mode=tx",
        );
        let expected = "format=goldengate tombstones=false bootstrap.servers=a:1,b:2 client.id=é\\ \
                        topic=${tableName}";
        assert_eq!(found.unwrap(), expected);

        let listed = settings(
            "gg.handler.k.format=json\ngg.handler.k.format.metaColumnsTemplate=${objectname[table]},\
             ${optype[op_type]},${timestamp[op_ts]}, ${currenttimestamp[current_ts]},\
             ${position[pos]},${primarykeycolumns[primary_keys]}",
        );
        assert_eq!(listed.unwrap(), "format=goldengate tombstones=false primary_keys=true");
    }

    #[test]
    fn what_would_change_the_messages_is_refused_by_name() {
        for (lines, named) in [
            ("", "format=json"),
            ("gg.handler.k.format=avro_op", "format=json"),
            ("gg.handler.k.format=json\ngg.handler.k.mode=tx", "mode=op"),
            ("gg.handler.k.format=json\ngg.handler.k.format.insertOpKey=X", "insertOpKey"),
            ("gg.handler.k.format=json\ngg.handler.k.format.metaColumnsTemplate=${xid}", "op_ts"),
        ] {
            assert!(settings(lines).unwrap_err().contains(named), "{lines}");
        }
    }
}
