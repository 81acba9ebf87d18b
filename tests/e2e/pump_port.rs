//! Manager's port: who gets in, and what a peer may write.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::unix::fs::symlink;
use std::{fs, io};

use ogg_testkit::{Home, PATIENCE, PumpGroup, Scratch, assert_matches};

use crate::pump_trails::{Feeder, assert_holds, transactions};

fn call(home: &Home) -> io::Result<TcpStream> {
    let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, home.port()))?;
    stream.set_read_timeout(Some(PATIENCE))?;
    Ok(stream)
}

#[track_caller]
fn assert_hung_up(mut stream: TcpStream) {
    let ending = stream.read_to_end(&mut Vec::new()).map_err(|error| error.kind());
    assert!(matches!(ending, Ok(_) | Err(io::ErrorKind::ConnectionReset)), "{ending:?}");
}

/// A home with one transaction in the trail `ea`.
fn sender() -> Home {
    let home = Home::start();
    Feeder::new(&home).commit(&[0], 8);
    home
}

#[test]
fn the_port_is_open_only_while_there_is_a_peer_and_a_deleted_one_is_cut_off() {
    let (near, far) = (sender(), Home::start());
    assert!(call(&far).is_err());

    let token = far.add_peer("near");
    far.add_peer("other");
    assert_matches("already exists", &far.ggsci_fails("ADD PEER Near"));
    PumpGroup::to(&near.add_host(far.port(), &token)).add(&near);
    near.ggsci("START EXTRACT pmp1");
    assert_holds(&far, "ra", &transactions(&near, "ea"));

    assert!(!far.ggsci("DELETE PEER near\nINFO PEER").contains("PMP1"));
    assert_matches("does not know this home's token.*ADD PEER", &near.abends("pmp1"));
    far.ggsci("DELETE PEER other");
    assert!(call(&far).is_err());

    // A new token for the same name carries the trail on.
    let mut feeder = Feeder::new(&near);
    feeder.commit(&[1], 8);
    near.pair_with(&far, far.port());
    near.ggsci("START EXTRACT pmp1");
    assert_holds(&far, "ra", &transactions(&near, "ea"));
}

#[test]
fn a_token_is_shown_once_and_the_receiver_keeps_no_copy() {
    let (near, far) = (sender(), Home::start());
    let token = far.add_peer("near");
    PumpGroup::to(&near.add_host(far.port(), &token)).add(&near);

    let mistyped = near.ggsci_fails(&format!("ADD RMTHOST 127.0.0.1, {token}"));
    let cut_short = near.ggsci_fails(&format!("ADD RMTHOST 127.0.0.1, TOKEN {}", &token[..40]));
    assert_matches("not a token", &cut_short);
    let shown = near.ggsci("START EXTRACT pmp1\nINFO RMTHOST\nVIEW REPORT pmp1");
    let json = near.run("ggsci", &["--json", "-c", "INFO RMTHOST"], "").text;
    let kept = [far.read("dircrd/peers"), far.ggsci("INFO PEER"), far.log(), near.log()];

    for text in [mistyped, cut_short, shown, json].iter().chain(&kept) {
        assert!(!text.is_empty() && !text.contains(&token[..16]), "{text}");
    }
}

#[test]
fn a_pump_waits_for_a_host_that_is_down_and_stops_for_one_that_it_cannot_trust() {
    let (near, far, other) = (sender(), Home::start(), Home::start());
    let token = far.add_peer("near");
    let host = format!("127.0.0.1, MGRPORT {}", far.port());
    PumpGroup::to(&host).add(&near);
    assert_matches("no token for RMTHOST.*ADD RMTHOST", &near.ggsci_fails("START EXTRACT pmp1"));

    near.add_host(far.port(), &other.add_peer("near"));
    assert_matches("another certificate", &near.ggsci_fails("START EXTRACT pmp1"));

    near.add_host(far.port(), &format!("{}{}", "0".repeat(32), &token[32..]));
    assert_matches("does not know this home's token", &near.ggsci_fails("START EXTRACT pmp1"));

    far.ggsci("STOP MANAGER !");
    near.add_host(far.port(), &token);
    near.ggsci("START EXTRACT pmp1");
    assert_matches("RUNNING.*Cannot reach RMTHOST 127.0.0.1", &near.ggsci("INFO EXTRACT pmp1"));

    far.ggsci("START MANAGER");
    assert_holds(&far, "ra", &transactions(&near, "ea"));
    assert!(!near.ggsci("INFO EXTRACT pmp1").contains("Cannot reach"));

    near.ggsci(&format!("DELETE RMTHOST {host}"));
    assert_matches("No remote hosts", &near.ggsci("INFO RMTHOST"));
}

#[test]
fn garbage_and_silent_callers_are_turned_away_and_hold_nobody_up() {
    let (near, far) = (sender(), Home::start());
    PumpGroup::to(&near.pair_with(&far, far.port())).add(&near);

    for garbage in [&b"GET / HTTP/1.1\r\n\r\n"[..], &[0xFF; 100], &[0x16, 3, 1, 0xFF, 0xFF]] {
        let mut stream = call(&far).unwrap();
        stream.write_all(garbage).unwrap();
        assert_hung_up(stream);
    }
    let silent = Vec::from_iter((0..200).map(|_| call(&far).unwrap()));

    near.ggsci("START EXTRACT pmp1");
    assert_holds(&far, "ra", &transactions(&near, "ea"));
    assert!(!near.log().contains("OGG-70005"), "the pump got in at its first try");

    silent.into_iter().for_each(assert_hung_up);
    assert_eq!(far.log().matches("turned away").count(), 20);
}

#[test]
fn a_peer_writes_only_its_own_trails_and_only_where_trails_belong() {
    let (near, other, far) = (sender(), sender(), sender());
    let host = near.pair_with(&far, far.port());
    PumpGroup::to(&other.add_host(far.port(), &far.add_peer("other"))).add(&other);
    other.ggsci("START EXTRACT pmp1\nSTOP EXTRACT pmp1");

    let outside = Scratch::new();
    symlink(outside.path(), far.path().join("dirdat/link")).unwrap();
    far.ggsci(
        "ADD EXTRACT local, EXTTRAILSOURCE ./dirdat/ra\nADD EXTTRAIL dirdat/lo, EXTRACT local",
    );
    assert_matches("sent by peer other", &far.ggsci_fails("ADD EXTTRAIL dirdat/ra, EXTRACT local"));

    let start = |trail: &str| {
        near.try_ggsci("DELETE EXTRACT pmp1");
        let parameters = format!("RMTHOST {host}\nRMTTRAIL {trail}\nTABLE s.*;");
        PumpGroup { parameters, ..PumpGroup::to(&host) }.add(&near);
        near.try_ggsci("START EXTRACT pmp1").text
    };
    let absolute = outside.path().join("rt").display().to_string();

    for trail in ["rt", "dirprm/rt", "dirdat/../rt", "dirdat/link/rt", "dirdat/no/rt", &absolute] {
        assert_matches("not in a folder that peers may write", &start(trail));
    }
    // Another peer's, one that has files and no owner, and one that is yet to be written here.
    for trail in ["dirdat/ra", "dirdat/ea", "dirdat/../dirdat/lo"] {
        assert_matches("belongs to another writer", &start(trail));
    }
    assert_eq!(fs::read_dir(outside.path()).unwrap().count(), 0);

    far.write("GLOBALS", format!("ALLOWOUTPUTDIR {}", outside.path().display()));
    start(&absolute);
    assert_holds(&far, "link/rt", &transactions(&near, "ea"));
}

#[test]
fn an_access_rule_keeps_a_peer_out() {
    let rules =
        "ACCESSRULE, PROG COLLECTOR, IPADDR 10.*, ALLOW\nACCESSRULE, PROG *, IPADDR *, DENY";
    let (near, far) = (sender(), Home::empty().with_manager(rules));
    PumpGroup::to(&near.pair_with(&far, far.port())).add(&near);

    near.ggsci("START EXTRACT pmp1");
    far.logs("127.0.0.1 was turned away: an ACCESSRULE denies it");
    assert!(far.list("dirdat").is_empty());

    far.write("dirprm/mgr.prm", far.read("dirprm/mgr.prm").replace("10.*", "127.*"));
    far.ggsci("STOP MANAGER !\nSTART MANAGER");
    assert_holds(&far, "ra", &transactions(&near, "ea"));
}

#[test]
fn no_peer_is_added_while_the_port_is_taken() {
    let home = Home::start();
    let _taken = TcpListener::bind((Ipv4Addr::LOCALHOST, home.port())).unwrap();

    assert_matches("cannot listen on port", &home.ggsci_fails("ADD PEER near"));
    assert_matches("No peers", &home.ggsci("INFO PEER"));
}
