//! End-to-end tests: the built programs, on real servers that each test starts and removes.
//!
//! This is one program with a module for each topic, because linking is slow.

mod ggsci_monitoring;
mod ggsci_scripts;
mod ggsci_terminal;
mod ggsci_transcripts;
mod harness;
mod heartbeat;
mod manager;
mod manager_commands;
mod manager_purge;
mod sealed;
mod sqlite;
