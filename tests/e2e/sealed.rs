//! Compressed and encrypted trails, from the wallet's commands through to the target.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use ogg_testkit::{
    Database, Home, Postgres, Sqlite, assert_matches, assert_same, prepare, wait_for,
};

const SEALED: &str = "COMPRESSTRAIL\nENCRYPTTRAIL AES256";
const FIRST_FILE: &str = "dirdat/ea000000000";

/// EXT1 compresses and encrypts its trail. No group is started.
fn sealed_home(source: &dyn Database, target: &dyn Database) -> Home {
    let home = Home::start();
    home.add_groups(source, target);

    let parameters = home.read("dirprm/ext1.prm");
    home.params("ext1", &parameters.replace("EXTTRAIL", &format!("{SEALED}\nEXTTRAIL")));
    home
}

struct Site {
    home: Home,
    source: Sqlite,
    target: Sqlite,
}

impl Site {
    fn new() -> Self {
        let (source, target) = (Sqlite::create("source"), Sqlite::create("target"));
        prepare(&[&source, &target], "create table patient (id integer primary key, note text)");

        Self { home: sealed_home(&source, &target), source, target }
    }

    fn running() -> Self {
        let site = Self::new();
        site.home.ggsci("CREATE WALLET\nOPEN WALLET\nADD MASTERKEY\nSTART ER *");
        site
    }

    fn insert(&self, first: u32, last: u32) {
        self.source.run(&format!(
            "with recursive n (id) as (select {first} union all select id + 1 from n where id < {last})
             insert into patient select id, 'a confidential diagnosis, number ' || id from n"
        ));
    }

    fn catch_up(&self) {
        self.home.catch_up(&self.source, &self.target);
        assert_same(&self.source, &self.target);
    }

    fn bytes(&self, file: &str) -> Vec<u8> {
        fs::read(self.home.path().join(file)).unwrap()
    }

    fn assert_unreadable(&self, file: &str) {
        let text = String::from_utf8_lossy(&self.bytes(file)).into_owned();
        assert!(!text.contains("patient") && !text.contains("confidential"), "{file}");
    }

    fn logdump(&self, commands: &str) -> String {
        self.home.run("logdump", &[], commands).text
    }
}

#[test]
fn rows_arrive_through_kills_and_a_renewed_key_and_never_lie_in_the_clear() {
    let site = Site::running();
    let home = &site.home;

    for (round, group) in (0..).zip(["ext1", "rep1", "ext1", "rep1"]) {
        site.insert(round * 2000 + 1, round * 2000 + 2000);
        home.ggsci(&format!("KILL ER {group}\nSTART ER {group}"));
    }
    home.ggsci("RENEW MASTERKEY\nSEND EXTRACT ext1, ROLLOVER");
    site.insert(8001, 8010);
    site.catch_up();

    home.shows("INFO MASTERKEY", r"\n1 [^\n]* Available [^\n]*\n2 [^\n]* Current +\w{16}  1\b");
    let files: Vec<_> = home.list("dirdat").iter().map(|name| format!("dirdat/{name}")).collect();
    files.iter().for_each(|file| site.assert_unreadable(file));
    assert!(files.iter().map(|file| site.bytes(file).len()).sum::<usize>() < 8000 * 25);

    let mode = |path| fs::metadata(home.path().join(path)).unwrap().permissions().mode() & 0o777;
    assert_eq!([mode("dirwlt"), mode("dirwlt/wallet")], [0o700, 0o600]);

    let wallet = home.read("dirwlt/wallet");
    let secret = assert_matches(r#""secret":"(?:0x)?(\w{64})""#, &wallet);
    let json = home.run("ggsci", &["--json", "-c", "INFO MASTERKEY"], "").expect_success("ggsci");
    assert!(![json, home.log(), home.read("dirrpt/EXT1.rpt")].concat().contains(secret));
}

#[test]
fn a_missing_or_wrong_key_stops_a_group_until_the_right_wallet_is_back() {
    let site = Site::new();
    let (home, wallet) = (&site.home, site.home.path().join("dirwlt/wallet"));

    home.try_ggsci("START ext1");
    assert_matches("no master key OGG_DEFAULT_MASTERKEY.*ADD MASTERKEY", &home.abends("ext1"));

    site.insert(1, 10);
    home.ggsci("ADD MASTERKEY\nSTART ext1\nSTOP ext1");
    let right = fs::read(&wallet).unwrap();
    fs::remove_file(&wallet).unwrap();

    home.try_ggsci("START rep1");
    home.logs("ea000000000 is encrypted.*not have version 1 of master key OGG_DEFAULT_MASTERKEY");
    home.abends("rep1");

    home.ggsci("ADD MASTERKEY");
    home.try_ggsci("START rep1");
    home.logs("has the wrong key as version 1");
    home.abends("rep1");

    fs::write(&wallet, right).unwrap();
    home.ggsci("START ER *");
    site.catch_up();
}

#[test]
fn a_key_that_a_trail_file_needs_is_not_deleted_in_silence() {
    let site = Site::running();
    let home = &site.home;
    home.ggsci("STOP ER *\nRENEW MASTERKEY\nRENEW MASTERKEY");

    assert_matches("already exists", &home.ggsci_fails("ADD MASTERKEY"));
    assert_matches("no such version", &home.ggsci_fails("DELETE MASTERKEY VERSION 9"));
    let needed = "ea000000000 cannot be read without version 1";
    assert_matches(needed, &home.ggsci_fails("DELETE MASTERKEY RANGE FROM 1 TO 2"));

    let (own, load) = (home.path().join(FIRST_FILE), home.path().join("dirdat/load000000000"));
    fs::rename(&own, &load).unwrap();
    assert_matches("load000000000 cannot be read", &home.ggsci_fails("DELETE MASTERKEY VERSION 1"));
    fs::rename(&load, &own).unwrap();

    assert_matches(&format!("WARNING.*{needed}"), &home.ggsci("DELETE MASTERKEY VERSION 1 !"));
    assert_matches(needed, &home.ggsci_fails("PURGE WALLET"));
    home.try_ggsci("START rep1");
    assert_matches("UNDELETE MASTERKEY OGG_DEFAULT_MASTERKEY VERSION 1", &home.abends("rep1"));

    home.ggsci("UNDELETE MASTERKEY VERSION 1\nDELETE MASTERKEY VERSION 2\nPURGE WALLET");
    assert_matches(
        "RENEW MASTERKEY(?s:.*)UNDELETE MASTERKEY(?s:.*)PURGE WALLET",
        &home.read("ggserr.log"),
    );
    assert_matches("purged of version 2", &home.ggsci_fails("UNDELETE MASTERKEY VERSION 2"));
    assert_matches("Available.*Purged.*Current", &home.ggsci("INFO MASTERKEY"));
    assert_eq!(home.read("dirwlt/wallet").matches(r#""secret":""#).count(), 2);

    home.ggsci("START ER *");
    site.insert(1, 10);
    site.catch_up();
}

#[test]
fn replicat_stops_at_one_transaction_inside_a_block_and_goes_on_from_there() {
    let server = Postgres::start();
    let (source, target) = (server.create("source"), server.create("target"));
    prepare(&[&source, &target], "create table item (id int primary key)");
    let home = sealed_home(&source, &target);

    target.run("insert into item values (300)");
    source.run(
        "do $$ begin for id in 1..500 loop insert into item values (id); commit; end loop; end $$",
    );
    home.ggsci("ADD MASTERKEY\nSTART ext1");
    home.try_ggsci("START rep1");

    home.abends("rep1");
    assert_eq!(target.run("select count(*), max(id) from item"), "300|300");
    target.run("delete from item where id = 300");
    home.ggsci("START rep1");
    home.catch_up(&source, &target);
    assert_same(&source, &target);
}

#[test]
fn logdump_reads_and_saves_an_encrypted_file_and_steps_over_a_bad_block() {
    let site = Site::running();
    for id in 1..=3 {
        site.insert(id, id);
        site.catch_up();
    }
    site.home.ggsci("STOP ER *");
    let show_all =
        |file| site.logdump(&format!("OPEN {file}\nDECRYPT ON\nFILEHEADER ON\nDETAIL DATA\nN ALL"));

    let shown = show_all(FIRST_FILE);
    assert_matches("Encrypted with: version 1 of master key OGG_DEFAULT_MASTERKEY", &shown);
    assert_matches("number 1.*number 2.*number 3", &shown);

    // A position inside a block serves Logdump and Replicat alike, and one between records neither.
    let rba: usize =
        assert_matches(r"number 1.*Begin[^\n]*RBA (\d+).*number 2", &shown).parse().unwrap();
    let next = site.logdump(&format!("OPEN {FIRST_FILE}\nPOS {}\nN", rba + 1));
    assert_matches(&format!(r"Insert[^\n]*RBA {}", rba + 1), &next);
    let inside = site.home.ggsci_fails(&format!("ALTER rep1, EXTSEQNO 0, EXTRBA {}", rba + 1));
    assert_matches("inside a transaction", &inside);
    let refused = site.home.ggsci_fails(&format!("ALTER rep1, EXTSEQNO 0, EXTRBA {}", rba + 40));
    assert_matches("No record of trail", &refused);

    site.logdump(&format!("OPEN {FIRST_FILE}\nSAVE copy"));
    site.assert_unreadable("copy");
    assert_matches("number 1.*number 2.*number 3", &show_all("copy"));

    let mut content = site.bytes(FIRST_FILE);
    content[rba + 30] ^= 1;
    site.home.write(FIRST_FILE, content);
    assert_matches("number 1.*Bad record found.*number 3", &show_all(FIRST_FILE));

    fs::remove_file(site.home.path().join("dirwlt/wallet")).unwrap();
    assert_matches("FileHeader.*does not have version 1", &show_all(FIRST_FILE));
}

#[test]
fn a_pump_keeps_encrypted_what_it_reads_encrypted_unless_told_otherwise() {
    let site = Site::running();
    site.insert(1, 10);
    site.home.params(
        "pmp1",
        "EXTRACT pmp1\nEXTTRAIL ./dirdat/pa\nTABLE main.*;\n\
         NOENCRYPTTRAIL\nEXTTRAIL ./dirdat/pb\nTABLE main.*;",
    );
    site.home.ggsci(
        "ADD EXTRACT pmp1, EXTTRAILSOURCE ./dirdat/ea
         ADD EXTTRAIL ./dirdat/pa, EXTRACT pmp1
         ADD EXTTRAIL ./dirdat/pb, EXTRACT pmp1
         START pmp1",
    );

    for trail in ["pa", "pb"] {
        let commands = format!("OPEN dirdat/{trail}\nDETAIL DATA\nN ALL");
        wait_for("the last row", || site.logdump(&commands).contains("number 10"));
    }
    site.assert_unreadable("dirdat/pa000000000");
    assert!(String::from_utf8_lossy(&site.bytes("dirdat/pb000000000")).contains("confidential"));
}
