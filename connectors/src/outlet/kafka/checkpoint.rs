//! The checkpoint: the last committed record of a topic that is this Replicat's alone.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use ogg_core::names::TableName;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::types::RDKafkaErrorCode as Code;
use rdkafka::{Message, Offset, TopicPartitionList};
use serde::{Deserialize, Serialize};

use super::error::KafkaFault;
use super::producer::{PATIENCE, Producer, Record};
use crate::Result;
use crate::outlet::saved::Saved;

/// The topic is compacted to the last record with this key.
const KEY: &[u8] = b"checkpoint";

/// So many offsets are read from the end at first, and then so many times more, until one counts.
const LOOK_BACK: i64 = 32;

#[derive(Serialize, Deserialize)]
pub struct Checkpoint {
    #[serde(flatten)]
    pub row: Saved,
    /// The topics so far that other tables could spell too, each with its own.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub ambiguous: BTreeMap<String, TableName>,
}

/// Whether the topic is known to keep its last record for good.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Retention {
    Lasting,
    /// That loses no change: a group that has run before stops if it finds no checkpoint.
    Unknown,
}

/// Creates the topic if it is missing, and refuses one that is known to drop its last record.
pub fn prepare_topic(producer: &Producer, topic: &str) -> Result<Retention> {
    producer.ensure_topic(topic, true)?;
    Ok(check_retention(topic, &producer.settings_of(topic)?)?)
}

fn check_retention(
    topic: &str,
    settings: &HashMap<String, String>,
) -> Result<Retention, KafkaFault> {
    let topic = topic.to_owned();
    let is_unlimited = |name| settings.get(name).is_some_and(|limit| limit == "-1");

    match settings.get("cleanup.policy") {
        None => Ok(Retention::Unknown),
        Some(policy) if !policy.contains("delete") => Ok(Retention::Lasting),
        Some(_) if is_unlimited("retention.ms") && is_unlimited("retention.bytes") => {
            Ok(Retention::Lasting)
        }
        Some(policy) => Err(KafkaFault::CheckpointExpires { topic, policy: policy.clone() }),
    }
}

pub fn write(producer: &Producer, topic: &str, checkpoint: &Checkpoint) -> Result<()> {
    let value = serde_json::to_vec(checkpoint).expect("a checkpoint is plain data");
    producer.send(&Record {
        key: Some(KEY),
        value: Some(&value),
        partition: 0,
        ..Record::to(topic)
    })
}

/// Call it once the producer has fenced its forerunner, which settles that one's last transaction.
pub fn read(producer: &Producer, topic: &str) -> Result<Option<Checkpoint>> {
    let failed = |error: KafkaError| producer.fault(&format!("read topic {topic}"), &error);
    let mut config = producer.config.clone();

    let consumer: BaseConsumer = config
        .set("group.id", topic)
        .set("isolation.level", "read_committed")
        .set("enable.auto.commit", "false")
        .set("enable.partition.eof", "true")
        .set("auto.offset.reset", "earliest")
        .set("fetch.wait.max.ms", "10")
        .create()
        .map_err(failed)?;

    let (oldest, end) = consumer.fetch_watermarks(topic, 0, PATIENCE).map_err(failed)?;
    let (mut from, mut span) = (end, LOOK_BACK);

    while from > oldest {
        (from, span) = (end.saturating_sub(span).max(oldest), span.saturating_mul(LOOK_BACK));

        if let Some(value) = last_value(&consumer, topic, from).map_err(failed)? {
            let unreadable = |_| KafkaFault::BadCheckpoint(topic.to_owned());
            return Ok(Some(serde_json::from_slice(&value).map_err(unreadable)?));
        }
    }
    Ok(None)
}

fn last_value(
    consumer: &BaseConsumer,
    topic: &str,
    from: i64,
) -> std::result::Result<Option<Vec<u8>>, KafkaError> {
    let mut start = TopicPartitionList::new();
    start.add_partition_offset(topic, 0, Offset::Offset(from))?;
    consumer.assign(&start)?;

    let (mut last, mut heard) = (None, Instant::now());
    let mut trouble = KafkaError::MessageConsumption(Code::OperationTimedOut);

    while heard.elapsed() < PATIENCE {
        match consumer.poll(Duration::from_millis(100)) {
            Some(Ok(record)) => {
                (last, heard) =
                    (Some(record.payload().unwrap_or_default().to_vec()), Instant::now());
            }
            Some(Err(KafkaError::PartitionEOF(_))) => return Ok(last),
            // The client goes on by itself, and needs no consumer group for this.
            Some(Err(error)) => trouble = error,
            None => {}
        }
    }
    Err(trouble)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_topic_that_retention_could_empty_is_refused() {
        let verdict = |policy: Option<&str>, ms: &str, bytes: &str| {
            let limits = [("retention.ms", ms), ("retention.bytes", bytes)];
            let settings = limits.into_iter().chain(policy.map(|it| ("cleanup.policy", it)));
            let settings = settings.map(|(name, value)| (name.into(), value.into())).collect();

            check_retention("t", &settings).map_err(|it| it.to_string())
        };

        assert_eq!(verdict(Some("compact"), "1000", "1000"), Ok(Retention::Lasting));
        assert_eq!(verdict(Some("delete"), "-1", "-1"), Ok(Retention::Lasting));
        assert!(verdict(Some("delete"), "-1", "1000").unwrap_err().contains("to compact"));
        assert!(verdict(Some("compact,delete"), "1000", "-1").unwrap_err().contains("to compact"));
        assert_eq!(verdict(None, "-1", "-1"), Ok(Retention::Unknown));
    }
}
