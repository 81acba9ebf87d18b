//! A transactional producer that never waits long in silence, and never drops a record.
//!
//! The first record that fails dooms its transaction. Brokers that are away doom the producer: its
//! successor fences it, and learns from the checkpoint how its last transaction ended.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use ogg_core::time::Timestamp;
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, ResourceSpecifier, TopicReplication};
use rdkafka::client::{Client, DefaultClientContext};
use rdkafka::error::KafkaError;
use rdkafka::message::{DeliveryResult, Header, OwnedHeaders};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer as _, ProducerContext, PurgeConfig};
use rdkafka::types::RDKafkaErrorCode as Code;
use rdkafka::{ClientConfig, ClientContext, Message};

use super::ID_HEADER;
use super::error::{KafkaFault, is_passing};
use crate::Result;

/// Brokers that have done nothing for this long count as away.
pub const PATIENCE: Duration = Duration::from_secs(10);
const FIRST_CONTACT: Duration = Duration::from_secs(3);
const PAUSE: Duration = Duration::from_micros(250);
const TOPIC_PAUSE: Duration = Duration::from_millis(50);

/// The client frees a record as its report is taken, which is cheap only while that is in the cache.
const RECORDS_PER_POLL: u64 = 64;

const SHOWN_KEY_BYTES_MAX: usize = 200;

/// Leaves the choice to the partitioner, or a number to the broker.
const ANY: i32 = -1;

#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub topic: &'a str,
    pub partition: i32,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    pub time: Option<Timestamp>,
    pub id: &'a [u8],
    pub header: Option<(&'a str, &'a [u8])>,
}

impl<'a> Record<'a> {
    pub fn to(topic: &'a str) -> Self {
        Self { topic, partition: ANY, key: None, value: None, time: None, id: &[], header: None }
    }
}

pub struct Producer {
    /// Without the transactional id, for the other clients.
    pub config: ClientConfig,
    client: BaseProducer<Reports>,
    admin: AdminClient<DefaultClientContext>,
    is_open: AtomicBool,
    sent: AtomicU64,
}

/// What the client tells as it is polled.
#[derive(Default)]
struct Reports {
    delivered: AtomicU64,
    failed: Mutex<Option<Undelivered>>,
    /// The latest trouble with a connection.
    trouble: Mutex<Option<(Code, String)>>,
    /// Why the producer is of no more use.
    doom: Mutex<Option<KafkaFault>>,
}

#[derive(Clone)]
struct Undelivered {
    code: Code,
    topic: String,
    key: String,
    bytes: usize,
}

impl Producer {
    pub fn connect(config: ClientConfig, transactional_id: &str) -> Result<Self> {
        // The error's own text would show the value of a setting.
        let refused = |error| match error {
            KafkaError::ClientConfig(_, problem, ..) | KafkaError::ClientCreation(problem) => {
                KafkaFault::Config(problem)
            }
            other => KafkaFault::Config(other.to_string()),
        };
        let mut own = config.clone();
        own.set("transactional.id", transactional_id);
        let client = own.create_with_context(Reports::default()).map_err(refused)?;
        let admin =
            config.clone().set("allow.auto.create.topics", "false").create().map_err(refused)?;

        let producer = Self { config, client, admin, is_open: false.into(), sent: 0.into() };
        let is_answering = producer.client.client().fetch_cluster_id(FIRST_CONTACT).is_some();

        match is_answering {
            true => Ok(producer),
            false => {
                Err(producer.fault("connect", &KafkaError::Global(Code::OperationTimedOut)).into())
            }
        }
    }

    /// Shuts out every earlier producer with this id, and settles its open transaction.
    pub fn fence(&self) -> Result<()> {
        self.attempt("start a transactional producer", || self.client.init_transactions(PATIENCE))
    }

    /// A new topic gets the brokers' defaults, unless it is for the checkpoint.
    pub fn ensure_topic(&self, topic: &str, is_checkpoint: bool) -> Result<()> {
        // Brokers may create a topic that the producer asks for, but would not compact it.
        let found = match is_checkpoint {
            true => self.look_up(self.admin.inner(), topic)?,
            false => self.look_up(self.client.client(), topic)?,
        };
        if found.is_ok() {
            return Ok(());
        }
        let wanted = match is_checkpoint {
            true => NewTopic::new(topic, 1, TopicReplication::Fixed(ANY))
                .set("cleanup.policy", "compact"),
            false => NewTopic::new(topic, ANY, TopicReplication::Fixed(ANY)),
        };
        let options = AdminOptions::new().request_timeout(Some(FIRST_CONTACT));

        let cause = match futures_executor::block_on(self.admin.create_topics([&wanted], &options))
        {
            Ok(results) => {
                results.into_iter().find_map(|it| it.err()).map(|(_, code)| code.to_string())
            }
            Err(error) => Some(error.to_string()),
        };
        // Where that is refused, the brokers may still create a topic that a producer asks for.
        self.await_topic(topic, cause).map(drop)
    }

    /// None of them if this login may not see them, or the brokers cannot tell.
    pub fn settings_of(&self, topic: &str) -> Result<HashMap<String, String>> {
        // Any broker can say, so the one that has just answered is asked, and not the controller.
        let cluster = || self.client.client().fetch_metadata(Some(topic), PATIENCE);
        let broker = self.attempt("look up a topic", cluster)?.orig_broker_id();

        let options = AdminOptions::new()
            .request_timeout(Some(PATIENCE))
            .broker_id(Some(broker).filter(|&id| id != ANY));
        let topic = ResourceSpecifier::Topic(topic);
        let asked = self.admin.describe_configs([&topic], &options);

        match futures_executor::block_on(asked) {
            Ok(topics) => {
                let entries = topics.into_iter().flatten().flat_map(|topic| topic.entries);
                Ok(entries.filter_map(|it| Some((it.name, it.value?))).collect())
            }
            Err(KafkaError::AdminOp(
                Code::UnsupportedFeature
                | Code::TopicAuthorizationFailed
                | Code::ClusterAuthorizationFailed,
            )) => Ok(HashMap::new()),
            Err(error) => Err(self.fault("describe a topic", &error).into()),
        }
    }

    pub fn partitions(&self, topic: &str) -> Result<i32> {
        self.await_topic(topic, None)
    }

    pub fn begin(&self) -> Result<()> {
        self.attempt("begin a transaction", || self.client.begin_transaction())?;
        self.is_open.store(true, Relaxed);
        Ok(())
    }

    /// Waits while the queue is full.
    #[inline]
    pub fn send(&self, record: &Record<'_>) -> Result<()> {
        if self.sent.fetch_add(1, Relaxed).is_multiple_of(RECORDS_PER_POLL) {
            self.client.poll(Duration::ZERO);
        }
        let id = Some((ID_HEADER, record.id)).filter(|(_, id)| !id.is_empty());
        let headers = id
            .into_iter()
            .chain(record.header)
            .fold(OwnedHeaders::new_with_capacity(2), |headers, (key, value)| {
                headers.insert(Header { key, value: Some(value) })
            });
        let mut waiting = BaseRecord {
            topic: record.topic,
            partition: Some(record.partition),
            key: record.key,
            payload: record.value,
            timestamp: record.time.map(|time| time.0.div_euclid(1000)),
            headers: Some(headers),
            delivery_opaque: (),
        };

        loop {
            let Err((error, returned)) = self.client.send(waiting) else { return Ok(()) };
            let code = error.rdkafka_error_code().unwrap_or(Code::Unknown);
            waiting = returned;

            if code == Code::QueueFull {
                let queued = self.client.in_flight_count();
                self.wait_until(|| self.client.in_flight_count() < queued)?;
                continue;
            }
            // The client refuses every record once an earlier one has failed.
            if code != Code::MessageSizeTooLarge {
                self.flush()?;
            }
            let bytes = record.value.map_or(0, <[u8]>::len);
            return Err(self
                .explain(Undelivered::new(code, record.topic, record.key, bytes))
                .into());
        }
    }

    /// Whether a record that was accepted has failed since.
    pub fn has_failed(&self) -> bool {
        locked(&self.reports().failed).is_some()
    }

    /// Returns when the brokers have every record so far.
    pub fn flush(&self) -> Result<()> {
        self.wait_until(|| self.client.in_flight_count() == 0)
    }

    pub fn commit(&self) -> Result<()> {
        self.flush()?;
        self.attempt("commit a transaction", || self.client.commit_transaction(PATIENCE))?;
        self.is_open.store(false, Relaxed);
        Ok(())
    }

    pub fn abort(&self) -> Result<()> {
        self.check_doom()?;

        if self.is_open.swap(false, Relaxed) {
            // The client aborts only once every record's report has been taken.
            self.client.purge(PurgeConfig::default().queue());
            self.poll_until(|| self.client.in_flight_count() == 0)?;
            self.attempt("abort a transaction", || self.client.abort_transaction(PATIENCE))?;
            *locked(&self.reports().failed) = None;
        }
        Ok(())
    }

    /// What an error of any client of these brokers means. This producer is not used after it.
    pub fn fault(&self, doing: &str, error: &KafkaError) -> KafkaFault {
        // The reports of troubles are still in the queue.
        self.client.poll(Duration::from_millis(10));

        let (code, cause) = match (self.client.client().fatal_error(), error) {
            (Some(fatal), _) => fatal,
            (None, KafkaError::Transaction(error)) => (error.code(), error.string()),
            (None, KafkaError::AdminOp(code)) => (*code, code.to_string()),
            (None, other) => {
                let code = other.rdkafka_error_code().unwrap_or(Code::Unknown);
                (code, code.to_string())
            }
        };
        let brokers = self.config.get("bootstrap.servers").unwrap_or_default().to_owned();

        let fault = match (code, locked(&self.reports().trouble).take()) {
            (Code::Fenced | Code::ProducerFenced | Code::InvalidProducerEpoch, _) => {
                KafkaFault::Fenced
            }
            (code, _) if !is_passing(code) => KafkaFault::Other { doing: doing.to_owned(), cause },
            (_, Some((Code::Authentication | Code::SSL, cause))) => {
                KafkaFault::Login { brokers, cause }
            }
            (_, trouble) => KafkaFault::Away { brokers, cause: trouble.map_or(cause, |it| it.1) },
        };
        locked(&self.reports().doom).insert(fault).clone()
    }

    fn reports(&self) -> &Reports {
        self.client.context()
    }

    fn check_doom(&self) -> Result<()> {
        locked(&self.reports().doom).clone().map_or(Ok(()), |fault| Err(fault.into()))
    }

    fn attempt<T>(
        &self,
        doing: &str,
        call: impl FnOnce() -> rdkafka::error::KafkaResult<T>,
    ) -> Result<T> {
        self.check_doom()?;
        Ok(call().map_err(|error| self.fault(doing, &error))?)
    }

    /// Also fails if a record has.
    fn wait_until(&self, is_done: impl Fn() -> bool) -> Result<()> {
        self.poll_until(|| self.has_failed() || is_done())?;

        // The report that names the cause may come after those of its victims.
        if self.has_failed() {
            self.poll_until(|| self.client.in_flight_count() == 0)?;
        }
        let failed = locked(&self.reports().failed).clone();

        failed.map_or(Ok(()), |failed| Err(self.explain(failed).into()))
    }

    /// The client's own waits last for their whole timeout, so it is polled without one.
    fn poll_until(&self, is_done: impl Fn() -> bool) -> Result<()> {
        self.check_doom()?;
        let (delivered, mut heard) = (|| self.reports().delivered.load(Relaxed), Instant::now());

        while !is_done() {
            let before = delivered();
            self.client.poll(Duration::ZERO);

            if delivered() > before {
                heard = Instant::now();
            } else if heard.elapsed() > PATIENCE {
                return Err(self
                    .fault("take records", &KafkaError::Flush(Code::OperationTimedOut))
                    .into());
            } else {
                thread::sleep(PAUSE);
            }
        }
        Ok(())
    }

    fn explain(&self, Undelivered { code, topic, key, bytes }: Undelivered) -> KafkaFault {
        match code {
            Code::MessageSizeTooLarge | Code::MessageBatchTooLarge => {
                KafkaFault::TooLarge { topic, key, bytes }
            }
            Code::InvalidRecord | Code::InvalidMessage => KafkaFault::Invalid { topic, key, code },
            _ => self.fault(
                &format!("take a record for topic {topic}"),
                &KafkaError::MessageProduction(code),
            ),
        }
    }

    /// The number of its partitions, or why it has none.
    fn look_up<C: ClientContext>(
        &self,
        client: &Client<C>,
        topic: &str,
    ) -> Result<std::result::Result<i32, Code>> {
        let found =
            self.attempt("look up a topic", || client.fetch_metadata(Some(topic), PATIENCE))?;

        Ok(match found.topics().first().map(|it| (it.error(), it.partitions().len())) {
            Some((None, count @ 1..)) => Ok(count as i32),
            Some((Some(error), _)) => Err(error.into()),
            _ => Err(Code::UnknownTopicOrPartition),
        })
    }

    /// A new topic takes a moment to reach every broker.
    fn await_topic(&self, topic: &str, refusal: Option<String>) -> Result<i32> {
        let began = Instant::now();

        loop {
            match self.look_up(self.client.client(), topic)? {
                Ok(partitions) => return Ok(partitions),
                Err(_) if began.elapsed() < PATIENCE => thread::sleep(TOPIC_PAUSE),
                Err(code) if is_passing(code) => {
                    return Err(self
                        .fault("look up a topic", &KafkaError::MetadataFetch(code))
                        .into());
                }
                Err(code) => {
                    let cause = refusal.unwrap_or_else(|| code.to_string());
                    return Err(KafkaFault::NoTopic { topic: topic.to_owned(), cause }.into());
                }
            }
        }
    }
}

impl Undelivered {
    fn new(code: Code, topic: &str, key: Option<&[u8]>, bytes: usize) -> Self {
        // With the schema block, the key's values come last.
        let key = key.map_or("(none)".into(), |key| {
            String::from_utf8_lossy(&key[key.len().saturating_sub(SHOWN_KEY_BYTES_MAX)..])
        });
        Self { code, topic: topic.to_owned(), key: key.replace(char::is_control, " "), bytes }
    }
}

impl ClientContext for Reports {
    fn error(&self, error: KafkaError, reason: &str) {
        // That all brokers are down says less than why the last one is.
        if let Some(code) = error.rdkafka_error_code().filter(|code| *code != Code::AllBrokersDown)
        {
            *locked(&self.trouble) = Some((code, reason.to_owned()));
        }
    }
}

impl ProducerContext for Reports {
    type DeliveryOpaque = ();

    #[inline]
    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        self.delivered.fetch_add(1, Relaxed);
        let Err((error, record)) = result else { return };

        // Records fail in batches, and then take those behind them along. The largest is to blame.
        let code = error.rdkafka_error_code().unwrap_or(Code::Unknown);
        let is_cause = |code| !matches!(code, Code::PurgeQueue | Code::PurgeInflight);
        let mut failed = locked(&self.failed);

        let is_worse = |first: &Undelivered| {
            is_cause(code)
                && (!is_cause(first.code)
                    || (first.code == code && first.bytes < record.payload_len()))
        };
        if failed.as_ref().is_none_or(is_worse) {
            *failed =
                Some(Undelivered::new(code, record.topic(), record.key(), record.payload_len()));
        }
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
