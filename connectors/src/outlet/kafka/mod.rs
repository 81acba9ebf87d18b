//! Kafka: a topic for each table, keyed by the row's key.
//!
//! The checkpoint is the last record of each transaction, and is produced only once the brokers have
//! all events before it. So even a reader that sees aborted records never finds it ahead of them.

mod checkpoint;
mod config;
mod error;
mod producer;
mod template;

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use ogg_core::names::{GroupName, TableName};
use ogg_core::row::{Image, Operation};

use super::encoder::{Envelope, Format, Layout, Stamp, Style};
use super::settings::{Settings, bad};
use super::{ChangeEvent, EventKind, Outlet, Publish, Sink, unsent};
use crate::{CheckpointKey, CheckpointRow, Durability, Error, Result, Route, RouteId, WriteId};
use checkpoint::{Checkpoint, Retention};
use error::KafkaFault;
use producer::{Producer, Record};
use template::{KeyTemplate, Names};

const DEFAULT_TOPIC: &str = "${schemaName}.${tableName}";
const DEFAULT_CHECKPOINT_PREFIX: &str = "opengg.checkpoint";

const ID_HEADER: &str = "opengg.id";
/// Debezium's, on the two halves of a change of key.
const NEW_KEY_HEADER: &str = "__debezium.newkey";
const OLD_KEY_HEADER: &str = "__debezium.oldkey";

pub struct Topics {
    producer: Producer,
    /// Also the producer's transactional id.
    checkpoint_topic: String,
    retention: Retention,
    naming: Naming,
    has_tombstones: bool,
    tables: HashMap<RouteId, Table>,
    stamp: Stamp,
    /// Room for one event.
    key: Vec<u8>,
    old_key: Vec<u8>,
    value: Vec<u8>,
}

/// What is needed to take on a new table.
struct Naming {
    group: GroupName,
    style: Style,
    topic: String,
    key: Option<String>,
    /// The first table that each topic has had in this run.
    owners: HashMap<String, TableName>,
    /// The checkpoint keeps these, as the table that meets one may come in a later run.
    ambiguous: BTreeMap<String, TableName>,
    /// By a table and the columns of a key from a template, the order that they have had in this run.
    key_orders: HashMap<(TableName, BTreeSet<String>), Vec<String>>,
}

struct Table {
    topic: String,
    envelope: Envelope,
    key: Key,
}

enum Key {
    /// All records go to the first partition, which keeps them in order.
    None,
    Debezium,
    Template(KeyTemplate),
}

impl Topics {
    pub fn connect(mut settings: Settings, owner: &CheckpointKey) -> Result<Self> {
        let style = settings.take_style()?;

        if matches!(style.format, Format::Csv | Format::Parquet) {
            return Err(bad("format", "debezium or goldengate for Kafka").into());
        }
        let topic = settings.take("topic").unwrap_or_else(|| DEFAULT_TOPIC.to_owned());
        let default_key = (style.format == Format::GoldenGate).then(|| "${primaryKeys}".to_owned());
        let key = settings.take("key").or(default_key);
        template::check(&topic, key.as_deref())?;

        let prefix = settings.take("checkpoint_prefix");
        let prefix = prefix.as_deref().unwrap_or(DEFAULT_CHECKPOINT_PREFIX);
        let checkpoint_topic =
            template::legal(&format!("{prefix}.{}.{}", owner.group.lower(), owner.key));
        let has_tombstones = settings.take_flag("tombstones", true)?;

        let naming = Naming {
            group: owner.group.clone(),
            style,
            topic,
            key,
            owners: HashMap::default(),
            ambiguous: BTreeMap::new(),
            key_orders: HashMap::default(),
        };
        Ok(Self {
            producer: Producer::connect(config::of(&settings)?, &checkpoint_topic)?,
            checkpoint_topic,
            retention: Retention::Unknown,
            naming,
            has_tombstones,
            tables: HashMap::default(),
            stamp: Stamp::new(style.format),
            key: Vec::new(),
            old_key: Vec::new(),
            value: Vec::new(),
        })
    }
}

impl Outlet for Topics {
    fn send(&mut self, id: WriteId, route: &Route, event: &ChangeEvent<'_>) -> Result<()> {
        let Self { producer, stamp, key, old_key, value, .. } = self;
        let producer = &*producer;
        let table = match self.tables.entry(route.id) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(self.naming.table(route, event, producer)?),
        };
        let (topic, time) = (&table.topic, event.begin.committed);

        // Only the first record of an event can be refused with nothing sent.
        let mut unsent_id = Some(id);
        let mut send = |content: Option<&ChangeEvent<'_>>, record: Record<'_>| {
            stamp.advance(event);
            value.clear();

            let sent = content.map_or(Ok(()), |it| table.envelope.write(it, stamp, value));
            let record = Record { value: content.map(|_| &value[..]), id: stamp.id(), ..record };
            let sent = sent.map_err(Error::from).and_then(|()| producer.send(&record));

            match (sent, unsent_id.take()) {
                (Err(error), Some(id)) if error.is_about_data() && !producer.has_failed() => {
                    Err(error.in_write(id))
                }
                (sent, _) => sent,
            }
        };
        let blank = Record { time: Some(time), ..Record::to(topic) };

        if event.kind == EventKind::Truncated {
            // It concerns every key, and order holds only within a partition.
            return (0..producer.partitions(topic)?)
                .try_for_each(|partition| send(Some(event), Record { partition, ..blank }));
        }
        let row = if event.kind.has_after() { event.after } else { Image::EMPTY };
        if !table.write_key(id, row, event.before, key)? {
            return send(Some(event), Record { partition: 0, ..blank });
        }
        let keyed = Record { key: Some(key), ..blank };
        let buries = self.has_tombstones && table.keys_rows();

        match event.kind {
            EventKind::Changed(Operation::Delete) if buries => {
                send(Some(event), keyed)?;
                send(None, keyed)
            }
            EventKind::Changed(Operation::Update)
                if !event.before.is_empty()
                    && table.keys_rows()
                    && table.write_key(id, event.before, event.after, old_key)?
                    && old_key != key =>
            {
                let ([delete, insert], old) =
                    (event.halves(), Record { key: Some(old_key), ..blank });
                send(Some(&delete), Record { header: Some((NEW_KEY_HEADER, key)), ..old })?;

                if buries {
                    send(None, old)?;
                }
                send(Some(&insert), Record { header: Some((OLD_KEY_HEADER, old_key)), ..keyed })
            }
            _ => send(Some(event), keyed),
        }
    }

    /// A commit holds nothing back.
    fn publish(&mut self, _: Publish) -> Result<()> {
        Ok(())
    }

    fn warning(&self) -> Option<String> {
        (self.retention == Retention::Unknown).then(|| {
            format!(
                "The settings of topic {} cannot be read. If retention removes the checkpoint in \
                 it, Replicat will not start. See that its cleanup.policy is compact, or allow this \
                 login DescribeConfigs on it.",
                self.checkpoint_topic
            )
        })
    }
}

impl Sink for Topics {
    fn take_over(&mut self) -> Result<Option<CheckpointRow>> {
        self.producer.fence()?;
        self.retention = checkpoint::prepare_topic(&self.producer, &self.checkpoint_topic)?;

        Ok(checkpoint::read(&self.producer, &self.checkpoint_topic)?.map(|last| {
            self.naming.ambiguous = last.ambiguous;
            last.row.into()
        }))
    }

    fn begin(&mut self) -> Result<()> {
        self.stamp.forget();
        self.producer.begin()
    }

    fn flush(&mut self) -> Result<()> {
        self.producer.flush()
    }

    fn commit(&mut self, row: &CheckpointRow, _: Durability) -> Result<Durability> {
        let last = Checkpoint { row: (*row).into(), ambiguous: self.naming.ambiguous.clone() };

        self.producer.flush()?;
        checkpoint::write(&self.producer, &self.checkpoint_topic, &last)?;
        self.producer.commit().map(|()| Durability::Durable)
    }

    fn rollback(&mut self) -> Result<()> {
        self.producer.abort()
    }
}

impl Naming {
    fn table(
        &mut self,
        route: &Route,
        event: &ChangeEvent<'_>,
        producer: &Producer,
    ) -> Result<Table> {
        let layout = Layout::new(route, self.style);
        let names = Names { catalog: &event.source.name, table: &layout.table, group: &self.group };
        let topic = template::legal(&template::topic(&self.topic, &names)?);

        for earlier in self.ambiguous.get(&topic).into_iter().chain(self.owners.get(&topic)) {
            if template::collide(&self.topic, &names, earlier)? {
                let [table, earlier] = [names.table, earlier].map(|it| it.clone().into());
                return Err(KafkaFault::TopicsCollide { table, earlier, topic }.into());
            }
        }
        if let Entry::Vacant(new) = self.owners.entry(topic.clone()) {
            producer.ensure_topic(&topic, false)?;
            new.insert(layout.table.clone());
        }
        if template::is_ambiguous(&layout.table) {
            self.ambiguous.insert(topic.clone(), layout.table.clone());
        }
        let key = match &self.key {
            Some(text) => KeyTemplate::new(text, &names, &layout)?.map_or(Key::None, Key::Template),
            None if layout.key().next().is_none() => Key::None,
            None => Key::Debezium,
        };
        if let Key::Template(template) = &key {
            self.check_key_order(&layout.table, template.columns())?;
        }
        let envelope = Envelope::new(layout, self.style, &topic, event.source, &self.group);
        Ok(Table { topic, envelope, key })
    }

    /// Such a key has values alone, so nothing but their order says which is which.
    fn check_key_order(&mut self, table: &TableName, columns: Vec<String>) -> Result<()> {
        let alike = (table.clone(), columns.iter().cloned().collect());

        if *self.key_orders.entry(alike).or_insert_with(|| columns.clone()) != columns {
            let (table, columns) = (table.clone(), columns.join(", "));
            return Err(KafkaFault::KeyOrdersDiffer { table, columns }.into());
        }
        Ok(())
    }
}

impl Table {
    /// False if its records have no key.
    #[inline]
    fn write_key(
        &self,
        id: WriteId,
        row: Image<'_>,
        older: Image<'_>,
        out: &mut Vec<u8>,
    ) -> Result<bool> {
        out.clear();

        match &self.key {
            Key::None => return Ok(false),
            Key::Debezium => {
                self.envelope.write_key(row, older, out).map_err(|it| unsent(id, it))?
            }
            Key::Template(template) => template.write(id, row, older, out)?,
        }
        Ok(true)
    }

    /// Whether no two rows have the same record key.
    #[inline]
    fn keys_rows(&self) -> bool {
        match &self.key {
            Key::None => false,
            Key::Debezium => true,
            Key::Template(template) => template.has_whole_key,
        }
    }
}
