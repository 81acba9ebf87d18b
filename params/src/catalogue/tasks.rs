//! The parameters of load tasks.

use super::{EXTRACT, GROUPS, Parameter, REPLICAT, Support};
use crate::tasks;

pub(super) const PARAMETERS: &[Parameter] = &[
    Parameter {
        names: "SOURCEISTABLE SOURCEISFILE",
        files: EXTRACT,
        about: "In place of EXTRACT, for a [load task](tasks.md) that is run from the shell.",
        support: Support::Works { syntax: "SOURCEISTABLE", read: tasks::heading },
    },
    Parameter {
        names: "SPECIALRUN",
        files: REPLICAT,
        about: "In place of REPLICAT, for a load task that is run from the shell.",
        support: Support::Works { syntax: "SPECIALRUN", read: tasks::heading },
    },
    Parameter {
        names: "EXTFILE",
        files: GROUPS,
        about: "The files that a load task writes or reads. PURGE removes those of the last load.",
        support: Support::Works {
            syntax: "EXTFILE file [, APPEND | PURGE] [, MEGABYTES n] [, FORMAT RELEASE n]",
            read: tasks::load_file,
        },
    },
    Parameter {
        names: "RMTFILE",
        files: EXTRACT,
        about: "Like EXTFILE and with its options, for files on the RMTHOST above it.",
        support: Support::Works { syntax: "RMTFILE file", read: tasks::load_file },
    },
    Parameter {
        names: "RMTTASK",
        files: EXTRACT,
        about: "Sends a load to a SPECIALRUN Replicat on the RMTHOST above it, and runs that.",
        support: Support::Works {
            syntax: "RMTTASK REPLICAT, GROUP name",
            read: tasks::remote_task,
        },
    },
    Parameter {
        names: "INITIALLOADOPTIONS",
        files: EXTRACT,
        about: "Whether a load must have a CSN, or is to have none. By default it has one if all its \
                tables are captured.",
        support: Support::Works {
            syntax: "INITIALLOADOPTIONS {USESNAPSHOT | NOUSESNAPSHOT}",
            read: tasks::load_options,
        },
    },
];
