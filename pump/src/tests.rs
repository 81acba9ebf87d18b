//! What a receiver does with a peer that no pump would be.

use std::any::Any;
use std::fs;
use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use ogg_core::home::{Home, Subdir};
use ogg_core::message::Message;
use ogg_core::position::Identity;
use ogg_core::remote::RemoteHost;
use ogg_core::trail::{Record, TrailName};
use ogg_testkit::Port;
use serde_json::json;
use tempfile::TempDir;

use crate::wire::BLOCK_BYTES;
use crate::{Connection, KnownHosts, Peers, Receiver, Route, SendError, Sender, Site};

struct Anywhere(PathBuf);

impl Site for Anywhere {
    fn run_task(
        &self,
        replicat: &ogg_core::names::GroupName,
        _: crate::TaskStep,
    ) -> Result<bool, String> {
        Err(format!("There is no task {replicat}."))
    }

    fn log(&self, _: &Message) {}

    fn admits(&self, address: IpAddr) -> bool {
        address.is_loopback()
    }

    fn output_folders(&self) -> Result<Vec<PathBuf>, String> {
        Ok(vec![self.0.clone()])
    }

    fn reserve(&self, _: &TrailName) -> Result<Option<Box<dyn Any>>, String> {
        Ok(Some(Box::new(())))
    }
}

/// A home that is its own peer.
struct Line {
    home: Home,
    host: RemoteHost,
    receiver: Receiver,
    _held: (TempDir, Port),
}

impl Line {
    fn new() -> Self {
        let (folder, port) = (tempfile::tempdir().unwrap(), Port::reserve());
        let home = Home::at(folder.path()).unwrap();
        fs::create_dir(home.subdir(Subdir::Credentials)).unwrap();

        let host = RemoteHost { name: "127.0.0.1".parse().unwrap(), port: port.number() };
        let mut hosts = KnownHosts::default();
        hosts.add(host.clone(), Peers::add(&home, &"me".parse().unwrap()).unwrap().unwrap());
        hosts.save(&home).unwrap();

        let receiver = Receiver::new(home.clone(), host.port, Anywhere(home.root().to_owned()));
        receiver.refresh().unwrap();
        Self { home, host, receiver, _held: (folder, port) }
    }

    fn open(&self, writer: u64) -> Result<Sender, SendError> {
        let database = json!({"engine": "", "version": "", "name": "", "name_case": "kept"});
        let setup = json!({
            "trail": "ra",
            "writer": "PMP1",
            "source": {"database": database, "lineage": "1"},
            "file_bytes_max": 1,
            "first_seqno": 0,
            "roll_over": false,
            "storage": {"compressed": false},
        });
        let timeout = Duration::from_secs(30);
        let route = Route { host: self.host.clone(), compress: false, timeout };

        let connection = Connection::new(&self.home, route, "ra".parse().unwrap(), || false)?;
        Ok(connection.open(serde_json::from_value(setup).unwrap(), Identity(writer))?.0)
    }
}

fn is_alive(sender: &mut Sender) -> bool {
    sender.ask_confirmation().and_then(|()| sender.confirmation(true)).is_ok()
}

#[test]
fn a_writer_takes_its_trail_from_its_own_old_connection_and_from_no_other() {
    let line = Line::new();
    let mut old = line.open(1).unwrap();
    assert!(matches!(line.open(2), Err(SendError::Refused { passing: false, .. })));
    assert!(is_alive(&mut old));

    let mut new = line.open(1).unwrap();
    assert!(is_alive(&mut new) && !is_alive(&mut old));
    assert_eq!(line.receiver.inflows().len(), 1);
}

#[test]
fn a_bad_frame_or_record_ends_the_connection_and_leaves_the_trail_sound() {
    let line = Line::new();
    let mistakes: [fn(&mut Sender); 5] = [
        |sender| sender.append(&Record::Abandon).unwrap(),
        |sender| sender.connection.wire.put_block(b"?\0\0\0\0", false).unwrap(),
        |sender| sender.connection.wire.put_block(b"B\x01\0\0\0x", false).unwrap(),
        |sender| sender.connection.wire.put_block(&vec![0; BLOCK_BYTES + 1], false).unwrap(),
        |sender| sender.connection.wire.put_message(&"x".repeat(20_000)).unwrap(),
    ];

    for (number, mistake) in mistakes.into_iter().enumerate() {
        let mut sender = line.open(1).unwrap();
        mistake(&mut sender);
        assert!(!is_alive(&mut sender), "mistake {number}");
    }
    assert!(is_alive(&mut line.open(1).unwrap()));
}
