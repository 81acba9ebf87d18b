//! The parameters that are accepted with a notice, because nothing that they set can change data.

use super::{EXTRACT, GLOBALS, GROUPS, MANAGER, Parameter, REPLICAT, Support};

pub(super) const PARAMETERS: &[Parameter] = &[
    Parameter {
        names: "GETUPDATEAFTERS GETAPPLOPS",
        files: GROUPS,
        about: "OpenGG replicates every insert, update and delete anyway.",
        support: Support::Ignored,
    },
    Parameter {
        names: "NOHANDLECOLLISIONS NOINSERTMISSINGUPDATES NOOVERRIDEDUPS NOSPACESTONULL \
                NOTRIMSPACES NOTRIMVARSPACES ALLOWNOOPUPDATES APPLYNOOPUPDATES",
        files: REPLICAT,
        about: "Replicat applies each change as the source made it anyway.",
        support: Support::Ignored,
    },
    Parameter {
        names: "LOGALLSUPCOLS NOLOGALLSUPCOLS UPDATERECORDFORMAT COMPRESSUPDATES \
                NOCOMPRESSUPDATES COMPRESSDELETES NOCOMPRESSDELETES",
        files: EXTRACT,
        about: "The trail holds all that the source logs, and ADD TRANDATA with ALLCOLS makes it \
                log more.",
        support: Support::Ignored,
    },
    Parameter {
        names: "ASSUMETARGETDEFS SOURCEDEFS TARGETDEFS",
        files: GROUPS,
        about: "Trails describe their own tables, and columns are matched by name.",
        support: Support::Ignored,
    },
    Parameter {
        names: "DYNAMICRESOLUTION NODYNAMICRESOLUTION WILDCARDRESOLVE NUMFILES ALLOCFILES",
        files: GROUPS,
        about: "Tables are looked up as they are met, and there is no limit on their number.",
        support: Support::Ignored,
    },
    Parameter {
        names: "BATCHSQL GROUPTRANSOPS MAXTRANSOPS MAXSQLSTATEMENTS INSERTAPPEND NOINSERTAPPEND \
                MAP_PARALLELISM APPLY_PARALLELISM MIN_APPLY_PARALLELISM MAX_APPLY_PARALLELISM \
                SPLIT_TRANS_RECS LOOK_AHEAD_TRANSACTIONS CHUNK_SIZE COMMIT_SERIALIZATION \
                TRANSACTIONTIMEOUT",
        files: REPLICAT,
        about: "Replicat sizes its own batches, and never splits a transaction.",
        support: Support::Ignored,
    },
    Parameter {
        names: "CHECKPOINTSECS EOFDELAY EOFDELAYCSECS FLUSHSECS FLUSHCSECS",
        files: GROUPS,
        about: "Changes are passed on and checkpointed as soon as they arrive.",
        support: Support::Ignored,
    },
    Parameter {
        names: "BR TRANSMEMORY LOBMEMORY FUNCTIONSTACKSIZE WARNLONGTRANS RECOVERYOPTIONS \
                THREADOPTIONS",
        files: GROUPS,
        about: "Open transactions take none of Extract's memory, and the source recovers them.",
        support: Support::Ignored,
    },
    Parameter {
        names: "REPORT REPORTCOUNT REPORTROLLOVER STATOPTIONS WARNRATE LIST NOLIST CMDTRACE \
                GETENV TRACE TRACE2",
        files: GROUPS,
        about: "Reports have a fixed content. STATS gives the counts.",
        support: Support::Ignored,
    },
    Parameter {
        names: "DISCARDFILE NODISCARDFILE",
        files: EXTRACT,
        about: "Extract never discards a row.",
        support: Support::Ignored,
    },
    Parameter {
        names: "DISCARDROLLOVER MAXDISCARDRECS",
        files: GROUPS,
        about: "No row is ever discarded: a group stops at a change that it cannot apply.",
        support: Support::Ignored,
    },
    Parameter {
        names: "PURGEOLDEXTRACTS",
        files: GROUPS,
        about: "Only Manager purges trails. Put the rule in mgr.prm.",
        support: Support::Ignored,
    },
    Parameter {
        names: "FETCHOPTIONS",
        files: EXTRACT,
        about: "Extract takes all values from the log.",
        support: Support::Ignored,
    },
    Parameter {
        names: "TRANLOGOPTIONS",
        files: EXTRACT,
        about: "It tunes a log reader that OpenGG does not have.",
        support: Support::IgnoredOptions(
            "ALTARCHIVELOGDEST= ALTLOGDEST= ASYNCTRANSPROCESSING= BUFSIZE= \
             CHECKPOINTRETENTIONTIME= CONVERTUCS2CLOBS DBLOGREADER DBLOGREADERBUFSIZE= \
             INTEGRATEDPARAMS= NOASYNCTRANSPROCESSING",
        ),
    },
    Parameter {
        names: "DBOPTIONS",
        files: GROUPS,
        about: "It tunes a database driver that OpenGG does not have.",
        support: Support::IgnoredOptions(
            "ALLOWUNUSEDCOLUMN FETCHBATCHSIZE= INTEGRATEDPARAMS= LIMITROWS LOBBUFSIZE= \
             LOBWRITESIZE= SUPPRESSTRIGGERS XMLBUFSIZE=",
        ),
    },
    Parameter {
        names: "DYNAMICPORTLIST DYNAMICPORTREASSIGNDELAY",
        files: MANAGER,
        about: "OpenGG needs no ports besides Manager's.",
        support: Support::Ignored,
    },
    Parameter {
        names: "STARTUPVALIDATIONDELAY STARTUPVALIDATIONDELAYCSECS",
        files: MANAGER,
        about: "START waits until the group runs or has failed.",
        support: Support::Ignored,
    },
    Parameter {
        names: "PURGEOLDTASKS PURGEDDLHISTORY PURGEDDLHISTORYALT PURGEMARKERHISTORY",
        files: MANAGER,
        about: "OpenGG keeps no such records.",
        support: Support::Ignored,
    },
    Parameter {
        names: "SOURCEDB USERID USERIDALIAS",
        files: MANAGER,
        about: "Manager needs no login of its own.",
        support: Support::Ignored,
    },
    Parameter {
        names: "ENABLE_HEARTBEAT_TABLE DISABLE_HEARTBEAT_TABLE",
        files: GLOBALS,
        about: "Groups pass on every heartbeat. ALTER HEARTBEATTABLE, FREQUENCY 0 pauses them.",
        support: Support::Ignored,
    },
    Parameter {
        names: "ENABLEMONITORING MGRSERVNAME SYSLOG USEIPV4 USEIPV6 MAXGROUPS DDLTABLE MARKERTABLE",
        files: GLOBALS,
        about: "It sets up a part of GoldenGate that OpenGG does not have.",
        support: Support::Ignored,
    },
    Parameter {
        names: "OUTPUTFILEUMASK",
        files: GLOBALS,
        about: "Files with row data can be read by their owner only.",
        support: Support::Ignored,
    },
    Parameter {
        names: "TRAIL_SEQLEN_6D TRAIL_SEQLEN_9D TRAILBYTEORDER",
        files: GLOBALS,
        about: "OpenGG has one trail format, with nine digits in file names.",
        support: Support::Ignored,
    },
    Parameter {
        names: "USEANSISQLQUOTES",
        files: GLOBALS,
        about: "That is the default.",
        support: Support::Ignored,
    },
];
