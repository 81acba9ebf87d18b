//! The parameters for changes of schema.

use super::{Family, GROUPS, Parameter, REPLICAT, Support};
use crate::ddl;

pub(super) const PARAMETERS: &[Parameter] = &[
    Parameter {
        names: "DDL",
        files: GROUPS,
        about: "Chooses the changes of schema that the group follows. A change must meet all of \
                one INCLUDE, and no EXCLUDE. Without it, Extract captures none, and a pump or a \
                Replicat follows all that its trail has.",
        support: Support::Works {
            syntax: "DDL [{INCLUDE | EXCLUDE} [MAPPED | UNMAPPED | OTHER | ALL] [OPTYPE operation] \
                     [OBJTYPE kind] [OBJNAME name] [INSTR 'text'] [INSTRWORDS 'words']]...",
            read: ddl::read,
        },
    },
    Parameter {
        names: "DDLERROR",
        files: GROUPS,
        about: "What Replicat does when the target refuses a change of schema. By default it \
                stops. RETRYOP first tries again, 10 times and 5 seconds apart. INCLUDE and \
                EXCLUDE are those of DDL.",
        support: Support::Works {
            syntax: "DDLERROR {number | sqlstate | DEFAULT} [ABEND | DISCARD | IGNORE] [RETRYOP \
                     [MAXRETRIES n] [RETRYDELAY seconds]] [{INCLUDE | EXCLUDE} ...]...",
            read: ddl::read_error,
        },
    },
    Parameter {
        names: "DDLOPTIONS",
        files: GROUPS,
        about: "Each of its options is listed by itself.",
        support: Support::Options,
    },
    Parameter {
        names: "DDLOPTIONS.REPORT DDLOPTIONS.NOREPORT",
        files: GROUPS,
        about: "Whether the report names each change of schema that is excluded, and has the \
                statements that Replicat runs for the others.",
        support: Support::Works {
            syntax: "DDLOPTIONS {REPORT | NOREPORT}",
            read: ddl::read_option,
        },
    },
    Parameter {
        names: "DDLOPTIONS.KEEPDROPPED",
        files: REPLICAT,
        about: "A table or column that the source drops stays on the target, with its data, under \
                a name that ends in `_dropped_` and the time.",
        support: Support::Works { syntax: "DDLOPTIONS KEEPDROPPED", read: ddl::read_option },
    },
    Parameter {
        names: "DDLOPTIONS.NORELOAD",
        files: REPLICAT,
        about: "A change that rewrites rows without logging them is applied with a warning, and \
                loading the table again is left to you.",
        support: Support::Works { syntax: "DDLOPTIONS NORELOAD", read: ddl::read_option },
    },
];

pub(super) const IGNORED: &[Family] = &[
    Family {
        files: GROUPS,
        option_of: Some("DDLOPTIONS"),
        about: "New tables are always logged, and names and definitions always follow MAP.",
        forms: &[
            "ADDTRANDATA [ABEND | WARN] [RETRYOP] [RETRYDELAY n] [MAXRETRIES n]",
            "MAPDERIVED, MAPSCHEMAS, UPDATEMETADATA, CROSSRENAME, NOCROSSRENAME, \
             CAPTUREGLOBALTEMPTABLE",
            "MAPSESSIONSCHEMA [schema TARGET schema]",
            "REMOVECOMMENTS [BEFORE | AFTER]",
        ],
    },
    Family {
        files: GROUPS,
        option_of: Some("DDLOPTIONS"),
        about: "Whose changes of schema are captured is decided as for rows.",
        forms: &["GETAPPLOPS, IGNOREREPLICATES"],
    },
    Family {
        files: GROUPS,
        option_of: Some("DDLOPTIONS"),
        about: "Users and their passwords are not replicated.",
        forms: &[
            "DEFAULTUSERPASSWORD password [AES128 | AES192 | AES256 | BLOWFISH] [ENCRYPTKEY name]",
            "DEFAULTUSERPASSWORDALIAS alias [DOMAIN domain]",
            "PASSWORD [AES128 | AES192 | AES256 | BLOWFISH] [ENCRYPTKEY name]",
        ],
    },
];

pub(super) const REFUSED: &[Family] = &[
    Family {
        files: GROUPS,
        option_of: Some("DDLOPTIONS"),
        about: "Remove it. Changes of schema are captured and mapped as rows are.",
        forms: &[
            "IGNOREAPPLOPS, GETREPLICATES, NOMAPDERIVED, NOMAPSCHEMAS, NOTAG, USEOWNERFORSESSION, \
             USELOGINSCHEMA, IGNOREMAPPING, REPLICATEPASSWORD, NOREPLICATEPASSWORD",
            "USEPASSWORDVERIFIERLEVEL n",
        ],
    },
    Family {
        files: GROUPS,
        option_of: None,
        about: "Changes of schema travel as definitions, so there is no text to edit. Rename with \
                MAP, and choose with DDL.",
        forms: &["DDLSUBST, DDLRULEHINT text"],
    },
];
