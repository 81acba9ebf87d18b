//! Kafka's errors, and what each means for Replicat.

use ogg_core::names::TableName;
use rdkafka::types::RDKafkaErrorCode as Code;

use crate::{Error, Fault};

#[derive(Debug, Clone, thiserror::Error)]
pub enum KafkaFault {
    #[error(
        "The Kafka client refuses its settings: {0}. Its manual, CONFIGURATION.md of librdkafka, lists them."
    )]
    Config(String),
    #[error("The producer setting {name} cannot be used: {why}.")]
    Unusable { name: String, why: &'static str },
    #[error(
        "The template {0:?} cannot be read. It can have ${{catalogName}}, ${{schemaName}}, ${{tableName}}, \
         ${{fullyQualifiedTableName}}, ${{groupName}}, ${{toLowerCase[...]}} and ${{toUpperCase[...]}}, \
         and for a key also ${{primaryKeys}}, ${{columnValue[name]}} and ${{null}}."
    )]
    BadTemplate(String),
    #[error(
        "{0:?} must be the same for all rows of a table. Leave out what it takes from the row."
    )]
    RowInName(String),
    #[error(
        "The template of the key names column {column}, which {table} lacks. Correct it, or give the table a Replicat of its own."
    )]
    NoColumn { column: String, table: TableName },
    #[error(
        "The template of the key needs column {0}, which was not logged. Run ADD TRANDATA with ALLCOLS."
    )]
    KeyNotLogged(String),
    #[error(
        "Table {table} would share topic {topic} with {earlier}, where their keys would replace each \
         other. Give {table} another TARGET."
    )]
    TopicsCollide { table: Box<TableName>, earlier: Box<TableName>, topic: String },
    #[error(
        "The partitions or sources of {table} have their key's columns ({columns}) in different \
         orders, so ${{primaryKeys}} could give two rows one key. Name each column in the template of \
         the key, with ${{columnValue[name]}}."
    )]
    KeyOrdersDiffer { table: TableName, columns: String },

    #[error("Kafka at {brokers} does not answer: {cause}.")]
    Away { brokers: String, cause: String },
    #[error("Kafka at {brokers} refuses the login: {cause}. Correct the security settings.")]
    Login { brokers: String, cause: String },
    #[error(
        "Kafka has shut this producer out, and dropped its open transaction. Either a second Replicat \
         runs from a copy of this home, or one transaction took longer than transaction.timeout.ms. \
         Stop the other, or raise that setting and the brokers' transaction.max.timeout.ms."
    )]
    Fenced,
    #[error(
        "Topic {topic} does not exist, and cannot be created: {cause}. Create it, or let this login do so."
    )]
    NoTopic { topic: String, cause: String },
    #[error(
        "The record with key {key} is too large for topic {topic}, at {bytes} bytes. Raise the \
         producer's message.max.bytes and the topic's max.message.bytes, or leave the large column \
         out with COLSEXCEPT."
    )]
    TooLarge { topic: String, key: String, bytes: usize },
    #[error(
        "Topic {topic} refuses the record with key {key}: {code}. A compacted topic takes none without \
         a key, such as a truncate or a row of a keyless table."
    )]
    Invalid { topic: String, key: String, code: Code },
    #[error("Kafka fails to {doing}: {cause}. Mend that on the brokers.")]
    Other { doing: String, cause: String },
    #[error(
        "The last record of topic {0} is not a checkpoint of this release. Upgrade OpenGG, or delete \
         the topic and say where to go on with ALTER REPLICAT, EXTSEQNO n, EXTRBA n."
    )]
    BadCheckpoint(String),
    #[error(
        "Topic {topic} holds the checkpoint, but has cleanup.policy={policy}, so retention could \
         remove it. Set that topic's cleanup.policy to compact."
    )]
    CheckpointExpires { topic: String, policy: String },
}

impl From<KafkaFault> for Error {
    /// A second producer is no `Fault::Fenced`: to look at the checkpoint again would fence it in turn.
    fn from(fault: KafkaFault) -> Self {
        match fault {
            KafkaFault::Away { .. } => Self::new(Fault::Passing, fault),
            KafkaFault::TooLarge { .. } | KafkaFault::Invalid { .. } => {
                Self::new(Fault::Rejected, fault)
            }
            _ => Self::fatal(fault),
        }
    }
}

/// Whether a new producer, which goes on from the checkpoint, may well succeed.
pub fn is_passing(code: Code) -> bool {
    use Code::*;

    matches!(
        code,
        AllBrokersDown
            | BrokerNotAvailable
            | BrokerTransportFailure
            | ConcurrentTransactions
            | CoordinatorLoadInProgress
            | CoordinatorNotAvailable
            | InvalidProducerIdMapping
            | LeaderNotAvailable
            | MessageTimedOut
            | NetworkException
            | NotCoordinator
            | NotEnoughReplicas
            | NotEnoughReplicasAfterAppend
            | NotLeaderForPartition
            | OperationTimedOut
            | OutOfOrderSequenceNumber
            | RequestTimedOut
            | Resolve
            | TimedOutQueue
            | UnknownProducerId
    )
}
