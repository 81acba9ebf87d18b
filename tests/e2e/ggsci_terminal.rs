//! The prompt on a real terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::net::TcpListener;
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};
use std::thread;

use nix::pty::{Winsize, openpty};
use ogg_testkit::{
    Database, Home, PATIENCE, Sqlite, assert_matches, holds_within, matches, prepare, program,
    wait_for,
};

const CTRL_C: &str = "\x03";
const UP_ARROW: &str = "\x1b[A";
const PROMPT: &str = r"GGSCI \([^)]+\) \d+> \S*$";

pub struct Terminal {
    keyboard: File,
    screen: Arc<Mutex<Vec<u8>>>,
    ggsci: Child,
}

impl Terminal {
    /// Starts `ggsci`, and waits for its prompt.
    pub fn open(home: &Home) -> Self {
        let size = Winsize { ws_row: 50, ws_col: 250, ws_xpixel: 0, ws_ypixel: 0 };
        let pty = openpty(&size, None).unwrap();
        let end = || pty.slave.try_clone().unwrap();

        // Only a controlling terminal turns Ctrl-C into a signal.
        let ggsci = Command::new("setsid")
            .arg("--ctty")
            .arg(program("ggsci"))
            .current_dir(home.path())
            .env_clear()
            .envs([("TERM", "xterm"), ("PATH", "/usr/bin:/bin")])
            .stdin(end())
            .stdout(end())
            .stderr(end())
            .spawn()
            .unwrap();

        let (keyboard, screen) = (File::from(pty.master), Arc::new(Mutex::new(Vec::new())));
        let (mut output, written) = (keyboard.try_clone().unwrap(), Arc::clone(&screen));

        thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(count @ 1..) = output.read(&mut bytes) {
                written.lock().unwrap().extend(&bytes[..count]);
            }
        });

        let mut terminal = Self { keyboard, screen, ggsci };
        terminal.press("", PROMPT);
        terminal
    }

    /// Gives what has appeared since the last call, once that matches `pattern`.
    #[track_caller]
    pub fn press(&mut self, keys: &str, pattern: &str) -> String {
        let text = || String::from_utf8_lossy(&self.screen.lock().unwrap()).replace('\r', "");
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        holds_within(PATIENCE, || matches(pattern, &text()));

        let seen = text();
        assert_matches(pattern, &seen);
        self.screen.lock().unwrap().clear();
        seen
    }

    /// Presses `keys` and Enter, and waits for a reply that matches and for the next prompt.
    #[track_caller]
    pub fn enter(&mut self, keys: &str, reply: &str) -> String {
        self.press(&format!("{keys}\r"), &format!("\n.*{reply}.*{PROMPT}"))
    }

    pub fn quit(mut self) {
        self.keyboard.write_all(b"quit\r").unwrap();
        wait_for("ggsci to end", || self.ggsci.try_wait().unwrap().is_some());
        assert!(self.ggsci.wait().unwrap().success());
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.ggsci.kill().unwrap();
        self.ggsci.wait().unwrap();
    }
}

#[test]
fn tab_completes_commands_groups_and_tables_and_statuses_have_colour() {
    let (home, source, target) = (Home::start(), Sqlite::create("shop"), Sqlite::create("copy"));
    prepare(&[&source, &target], "create table item (id int primary key)");
    home.add_groups(&source, &target);
    let mut terminal = Terminal::open(&home);

    terminal.enter("statu\trepl\tr\t", "REPLICAT REP1: \x1b\\[33mSTOPPED\x1b\\[0m");
    terminal.enter("info rep1 sho\t", "Current Checkpoint Detail");

    let logged_in = terminal.enter(&format!("dblogin sourcedb {}", source.url()), "Successfully");
    assert_matches(r"GGSCI \(\S+ as shop\S*\) 4> ", &logged_in);
    terminal.enter("info trand\tmain.i\t", r"enabled for table main\.item");
    terminal.quit();

    assert!(!home.ggsci("INFO ALL").contains('\x1b'));
}

#[test]
fn history_lasts_and_holds_no_password() {
    let home = Home::start();
    let mut terminal = Terminal::open(&home);

    terminal.enter("add credentialstore", "created");
    terminal.enter("alter credentialstore add user ogg password hunter2", "altered");
    terminal.press("alter credentialstore add user etl\r", "Password: $");
    assert!(!terminal.enter("swordfish", "altered").contains("swordfish"));
    terminal.quit();

    let store = home.read("dircrd/credentials");
    assert!(store.contains("hunter2") && store.contains("swordfish"), "{store}");
    assert!(!matches("hunter2|swordfish", &(home.read("dirtmp/ggsci.history") + &home.log())));

    let mut terminal = Terminal::open(&home);
    terminal.press(&UP_ARROW.repeat(3), r"add user ogg password \*{6}");
    terminal.press(CTRL_C, PROMPT);
    terminal.quit();
}

#[test]
fn ctrl_c_cancels_the_command_and_not_the_shell() {
    let home = Home::start();
    home.write("slow.oby", "shell echo begun$((1+1)); exec sleep 600\nshell touch too-far\n");
    let mut terminal = Terminal::open(&home);

    terminal.press("obey slow.oby\r", "begun2");
    terminal.press(CTRL_C, &format!("remaining commands were not run.*{PROMPT}"));
    assert!(!home.path().join("too-far").exists());

    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let login = format!("dblogin sourcedb postgres://ogg@{}/shop\r", silent.local_addr().unwrap());
    terminal.press(&login, "\n");
    let _waiting = silent.accept().unwrap();
    terminal.press(CTRL_C, &format!("Cancelled.*{PROMPT}"));

    terminal.press("alter credentialstore add user etl\r", "Password: $");
    terminal.press(&format!("half{CTRL_C}"), &format!("no password was entered.*{PROMPT}"));

    terminal.enter("info mgr", "Manager is running");
    terminal.quit();
}
