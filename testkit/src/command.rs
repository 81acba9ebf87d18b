//! Runs a program to its end within a deadline, or keeps it open for questions.

use std::io::{self, BufRead, BufReader, PipeReader, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

/// Long enough to fill a benchmark's tables.
pub(crate) const STATEMENT_LIMIT: Duration = Duration::from_secs(900);

pub(crate) const END_OF_ANSWER: &str = "-- end of answer --";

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

/// A database's client, which is made to print `END_OF_ANSWER` after each answer.
#[derive(Debug)]
pub(crate) struct Conversation {
    process: Child,
    output: BufReader<PipeReader>,
}

impl Conversation {
    pub fn with(mut command: Command) -> Self {
        let (output, writer) = io::pipe().expect("a pipe");
        command.stdin(Stdio::piped()).stderr(writer.try_clone().expect("a pipe")).stdout(writer);

        Self {
            process: command.spawn().expect("to start the client"),
            output: BufReader::new(output),
        }
    }

    pub fn send(&mut self, text: &str) {
        let input = self.process.stdin.as_mut().expect("it is piped");
        // If the client has ended, `receive` tells why.
        input.write_all(text.as_bytes()).ok();
    }

    #[track_caller]
    pub fn receive(&mut self) -> String {
        let mut lines = Vec::new();

        for line in (&mut self.output).lines().map_while(Result::ok) {
            if line == END_OF_ANSWER {
                return lines.join("\n");
            }
            lines.push(line);
        }
        panic!("the client ended: {}", lines.join("\n"));
    }
}

impl Drop for Conversation {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).expect("to end our own child");
    }
}
