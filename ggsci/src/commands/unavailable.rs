//! GoldenGate's commands that cannot apply here, or not yet. Each says why when it is typed.

use super::{Action, Command, Section};

const fn refused(
    name: &'static str,
    aliases: &'static [&'static str],
    about: &'static str,
) -> Command {
    Command { name, aliases, syntax: "", about, example: "", action: Action::Refuse }
}

pub const SECTION: Section = Section {
    title: "GoldenGate commands that are refused",
    commands: &[
        refused(
            "ENCRYPT PASSWORD",
            &[],
            "OpenGG does not encrypt passwords for parameter files. Store the password with ALTER \
             CREDENTIALSTORE, and log in with USERIDALIAS.",
        ),
        refused(
            "UPGRADE CHECKPOINTTABLE",
            &[],
            "A checkpoint table of OpenGG's has only one form. Create one with ADD CHECKPOINTTABLE.",
        ),
        refused(
            "REGISTER REPLICAT",
            &["UNREGISTER REPLICAT", "SYNCHRONIZE REPLICAT"],
            "A Replicat needs no registration or synchronization. It is one process that applies \
             in commit order.",
        ),
        refused(
            "REFRESH MANAGER",
            &[],
            "Manager reads mgr.prm when it starts. Stop it and start it again; the groups go on \
             meanwhile.",
        ),
        refused(
            "MININGDBLOGIN",
            &[
                "FLUSH SEQUENCE",
                "DUMPDDL",
                "ADD TRACETABLE",
                "INFO TRACETABLE",
                "DELETE TRACETABLE",
            ],
            "That command is for Oracle databases, which OpenGG does not replicate.",
        ),
        refused(
            "CREATE DATASTORE",
            &["INFO DATASTORE", "DELETE DATASTORE", "START JAGENT", "STOP JAGENT", "INFO JAGENT"],
            "OpenGG has no monitoring agent. ggsci --json gives every reply to your own.",
        ),
    ],
};
