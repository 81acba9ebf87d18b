//! Runs a program to its end, within a deadline.

use std::io::{self, Read, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

#[derive(Debug)]
pub struct Outcome {
    /// `None` if a signal ended the program.
    pub status: Option<i32>,
    /// Standard output and standard error, interleaved as on a terminal.
    pub text: String,
}

impl Outcome {
    pub fn succeeded(&self) -> bool {
        self.status == Some(0)
    }

    /// The text of a program that must have succeeded.
    #[track_caller]
    pub fn expect_success(self, what: &str) -> String {
        assert!(self.succeeded(), "{what} ended with {:?}:\n{}", self.status, self.text);
        self.text
    }
}

/// Panics if the program outlasts `limit`, or leaves a child that keeps its output open.
#[track_caller]
pub fn execute(mut command: Command, input: impl Into<Vec<u8>>, limit: Duration) -> Outcome {
    let (mut output, writer) = io::pipe().expect("a pipe");
    command.stdin(Stdio::piped()).stderr(writer.try_clone().expect("a pipe")).stdout(writer);

    let what = format!("{:?} {:?}", command.get_program(), Vec::from_iter(command.get_args()));
    let mut child = command.spawn().unwrap_or_else(|why| panic!("cannot run {what}: {why}"));
    drop(command); // It holds the pipe open.

    let (mut stdin, input) = (child.stdin.take().expect("it is piped"), input.into());
    let (sender, received) = mpsc::channel();
    thread::spawn(move || stdin.write_all(&input));
    thread::spawn(move || {
        let mut bytes = Vec::new();
        sender.send(output.read_to_end(&mut bytes).map(|_| bytes)).ok()
    });

    let bytes = received.recv_timeout(limit);
    if bytes.is_err() {
        child.kill().expect("to kill our own child");
    }
    let status = child.wait().expect("to wait for our own child").code();
    let Ok(bytes) = bytes else {
        panic!("{what} hung for {limit:?}, or a child of it kept its output open");
    };

    Outcome { status, text: String::from_utf8_lossy(&bytes.expect("to read a pipe")).into_owned() }
}
