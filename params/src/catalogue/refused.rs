//! The parameters and options that OpenGG lacks and cannot pass over without changing the outcome.

use super::{EXTRACT, Family, GLOBALS, GROUPS, MANAGER, REPLICAT};

pub(super) const FAMILIES: &[Family] = &[
    Family {
        files: GROUPS,
        option_of: None,
        about: "Remove it if every change should be replicated.",
        forms: &[
            "IGNOREUPDATEAFTERS, IGNOREAPPLOPS, EXCLUDEHIDDENCOLUMNS, NOMAPINVISIBLECOLUMNS, \
             NOMAPALLCOLUMNS",
        ],
    },
    Family {
        files: GROUPS,
        option_of: None,
        about: "Remove it. IGNOREREPLICATES leaves out what a Replicat has written.",
        forms: &["TRACETABLE [table]", "EXCLUDETAG [tag]"],
    },
    Family {
        files: EXTRACT,
        option_of: Some("TRANLOGOPTIONS"),
        about: "Extract cannot tell users apart. Remove it, and leave a Replicat's transactions \
                out with IGNOREREPLICATES.",
        forms: &[
            "EXCLUDEUSER, EXCLUDEUSERID, EXCLUDETRANS, INCLUDETAG name",
            "GETCTASDML, NOGETCTASDML, IGNOREDATACAPTURECHANGES, IGNOREDIRECTLOADINSERTS, \
             UNPRIVILEGED, ENABLE_AUTO_CAPTURE, DISABLE_AUTO_CAPTURE",
        ],
    },
    Family {
        files: GROUPS,
        option_of: Some("DBOPTIONS"),
        about: "Remove it if rows should be applied whole and once, with no trigger acting and no \
                tag set.",
        forms: &[
            "NOSUPPRESSTRIGGERS, NOLIMITROWS, ALLOWLOBDATATRUNCATE, NOFETCHLOBS",
            "SETTAG, TRANSNAME, EMPTYLOBSTRING, SOURCE_DB_NAME value",
        ],
    },
    Family {
        files: REPLICAT,
        option_of: Some("DBOPTIONS"),
        about: "Remove it, and start Replicat with AFTERCSN.",
        forms: &["ENABLE_INSTANTIATION_FILTERING"],
    },
    Family {
        files: REPLICAT,
        option_of: None,
        about: "Remove it, and say what to do with HANDLECOLLISIONS or REPERROR.",
        forms: &["RESTARTCOLLISIONS", "SQLDUPERR n"],
    },
    Family {
        files: GROUPS,
        option_of: None,
        about: "Remove it if there need be no limit on the rows that REPERROR discards.",
        forms: &["ABORTDISCARDRECS n"],
    },
    Family {
        files: REPLICAT,
        option_of: None,
        about: "Remove it if each change should be applied once, as the source made it.",
        forms: &["NOALLOWNOOPUPDATES, NOAPPLYNOOPUPDATES, NOFILTERDUPS"],
    },
    Family {
        files: GROUPS,
        option_of: None,
        about: "Remove it if values should arrive unchanged, or change them with COLMAP.",
        forms: &[
            "NOBINARYCHARS, NOCHARSETCONVERSION, \
             PRESERVETARGETTIMEZONE, Y2KCENTURYADJUSTMENT, NOY2KCENTURYADJUSTMENT, UPDATEMETADATA",
            "REPLACEBADCHAR {ABORT | SKIP | ESCAPE | SPACE | NULL | UNPRINTABLE | NONE | \
             SUBSTITUTE value | character} [FORCECHECK] [ENABLEFALLBACK] [NOWARNING]",
            "REPLACEBADNUM, SOURCETIMEZONE value",
            "SOURCECHARSET {OVERRIDE name | DB2ZOS name | name}",
            "TRAILCHARSET name [REPLACEBADCHAR]",
            "USEDATEPREFIX, USETIMEPREFIX, USETIMESTAMPPREFIX [text]",
            "CHARMAP file",
            "TRAILCHARSETEBCDIC, ASCIITOEBCDIC, EBCDICTOASCII, ALLOWLARGEFLOAT, NOALLOWLARGEFLOAT",
        ],
    },
    Family {
        files: GLOBALS,
        option_of: None,
        about: "Remove it if values should arrive unchanged.",
        forms: &["CHARMAP file", "SESSIONCHARSET, NAMECCSID name"],
    },
    Family {
        files: GLOBALS,
        option_of: None,
        about: "Remove it, and put names whose letter case matters in double quotes.",
        forms: &["NAMEMATCHEXACT, NO_USE_TRAILDEFS"],
    },
    Family {
        files: GLOBALS,
        option_of: None,
        about: "Remove it, and name the columns that find a row with KEYCOLS.",
        forms: &["ALLOWNULLABLEKEYS, ALLOWINVISIBLEINDEXKEYS, ALLOWNONVALIDATEDKEYS"],
    },
    Family {
        files: GROUPS,
        option_of: None,
        about: "Remove it. The rows that a procedure changes are replicated.",
        forms: &["PROCEDURE {INCLUDE | EXCLUDE} text"],
    },
    Family {
        files: GROUPS,
        option_of: None,
        about: "Remove it. CUTOVER sets the target's sequences.",
        forms: &["SEQUENCE table [TARGET table];"],
    },
    Family {
        files: GLOBALS,
        option_of: None,
        about: "Move it to each group's file.",
        forms: &[
            "SCHEMAEXCLUDE, CATALOGEXCLUDE, TABLEEXCLUDE, MAPEXCLUDE, EXCLUDETAG name",
            "NODISCARDFILE",
        ],
    },
    Family {
        files: GROUPS,
        option_of: None,
        about: "Load the existing rows with REPLICATE.",
        forms: &[
            "BULKLOAD [LOGGING | NOLOGGING] [PARALLEL] [SKIPALLINDEXES | SKIPUNUSEDINDEX]",
            "GENLOADFILES [file] [CHARSET name]",
        ],
    },
    Family {
        files: EXTRACT,
        option_of: None,
        about: "Trails describe their own tables, so this file for DEFGEN is not needed. Remove \
                it.",
        forms: &[
            "DEFSFILE file [, APPEND | PURGE] [, CHARSET name] [, FORMAT RELEASE name] [NOEXTATTR]",
            "NOEXTATTR, NOCATALOG, EXTATTR",
        ],
    },
    Family {
        files: MANAGER,
        option_of: None,
        about: "It starts GoldenGate's monitoring agent, so jagent.prm is not needed. Remove it.",
        forms: &["COMMAND text"],
    },
    Family {
        files: EXTRACT,
        option_of: None,
        about: "An Extract chooses and renames tables with TABLE and TABLEEXCLUDE. Write those.",
        forms: &["MAP text;", "MAPEXCLUDE table"],
    },
    Family {
        files: REPLICAT,
        option_of: None,
        about: "Name Replicat's trail in ADD REPLICAT.",
        forms: &["EXTTRAIL trail"],
    },
    Family {
        files: GROUPS,
        option_of: None,
        about: "Position the group with ALTER and BEGIN.",
        forms: &["BEGIN text"],
    },
    Family {
        files: EXTRACT,
        option_of: None,
        about: "Remove it. Logdump prints a trail as JSON.",
        forms: &["FORMATASCII, FORMATSQL, FORMATXML, OUTPUTFORMAT [text]", "NOHEADERS"],
    },
    Family {
        files: GROUPS,
        option_of: None,
        about: "OpenGG loads no libraries and runs no such code. Remove it if replication does \
                not depend on it.",
        forms: &[
            "CUSEREXIT, VAM, DSOPTIONS text",
            "SHOWSYNTAX [APPLY | NOAPPLY] [INCLUDELOB [size | ALL]]",
        ],
    },
    Family {
        files: GLOBALS,
        option_of: None,
        about: "Remove it, and keep the logins in this home's credential store and the keys in \
                its wallet.",
        forms: &[
            "CREDENTIALSTORELOCATION, WALLETLOCATION folder",
            "MASTERKEYNAME name [VERSION n]",
        ],
    },
    Family {
        files: EXTRACT,
        option_of: Some("TRANLOGOPTIONS"),
        about: "Remove it if the log should be read as rows, with no plug-in or filter of its own.",
        forms: &["STREAMINGOPTIONS, ENABLE_PROCEDURAL_REPLICATION value", "APIFILTER, NOAPIFILTER"],
    },
    Family {
        files: EXTRACT,
        option_of: Some("THREADOPTIONS"),
        about: "Remove it if all of the log should be read.",
        forms: &["PROCESSTHREADS {SELECT | EXCEPT} text"],
    },
    Family {
        files: GROUPS,
        option_of: Some("DBOPTIONS"),
        about: "Remove it if values should arrive unchanged.",
        forms: &[
            "SQLMODE, MAXLOBKEYLEN [value]",
            "SUPPRESSTEMPORALUPDATES, FORCE_XML_ESCAPE_CONVERSION",
        ],
    },
    Family {
        files: EXTRACT,
        option_of: None,
        about: "Extract needs a login. Give one with SOURCEDB or USERIDALIAS.",
        forms: &["NOUSERID"],
    },
    Family {
        files: GROUPS,
        option_of: None,
        about: "Name the partitions as tables.",
        forms: &["PARTITION, PARTITIONEXCLUDE, MAPPARTITION, MAPPARTITIONEXCLUDE text"],
    },
];
