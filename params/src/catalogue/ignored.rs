//! The parameters that are accepted with a notice, because nothing that they set can change data.

use super::{ALL, EXTRACT, Family, GLOBALS, GROUPS, MANAGER, REPLICAT};

pub(super) const FAMILIES: &[Family] = &[
    Family {
        files: ALL,
        option_of: None,
        about: "Exclusions narrow only wildcards anyway.",
        forms: &["EXCLUDEWILDCARDOBJECTSONLY"],
    },
    Family {
        files: GROUPS,
        option_of: None,
        about: "That is what OpenGG does anyway.",
        forms: &["GETUPDATEAFTERS, GETAPPLOPS, BINARYCHARS, NOTRACETABLE, DYNAMICRESOLUTION"],
    },
    Family {
        files: REPLICAT,
        option_of: None,
        about: "Replicat applies each change as the source made it anyway.",
        forms: &[
            "ALLOWNOOPUPDATES, APPLYNOOPUPDATES, MAPINVISIBLECOLUMNS, MAPALLCOLUMNS, FILTERDUPS, \
             NORESTARTCOLLISIONS, HANDLETPKUPDATE",
        ],
    },
    Family {
        files: EXTRACT,
        option_of: None,
        about: "The trail holds all that the source logs, and the target gets the same rows.",
        forms: &[
            "NOLOGALLSUPCOLS, COMPRESSUPDATES, COMPRESSDELETES",
            "UPDATERECORDFORMAT {FULL | COMPACT}",
        ],
    },
    Family {
        files: GROUPS,
        option_of: None,
        about: "Trails describe their own tables, and columns are matched by name.",
        forms: &["ASSUMETARGETDEFS [OVERRIDE]", "SOURCEDEFS, TARGETDEFS file [OVERRIDE]"],
    },
    Family {
        files: GROUPS,
        option_of: None,
        about: "Tables are looked up as they are met, and there is no limit on their number.",
        forms: &[
            "NODYNAMICRESOLUTION, NODYNSQL, DYNSQL",
            "WILDCARDRESOLVE {DYNAMIC | IMMEDIATE | BOTH | IGNORE}",
            "NUMFILES, ALLOCFILES, MAXFETCHSTATEMENTS, MAXSQLSTATEMENTS n",
        ],
    },
    Family {
        files: REPLICAT,
        option_of: None,
        about: "Replicat never splits a transaction, so readers of the target see none in part.",
        forms: &["MAXTRANSOPS, SPLIT_TRANS_RECS n", "TRANSACTIONTIMEOUT size"],
    },
    Family {
        files: REPLICAT,
        option_of: None,
        about: "Replicat is one process that applies in commit order, a set of rows at a time.",
        forms: &[
            "NOBATCHSQL, INSERTAPPEND, NOINSERTAPPEND, USEDEDICATEDCOORDINATIONTHREAD, \
             NOUSEDEDICATEDCOORDINATIONTHREAD",
            "MAP_PARALLELISM, APPLY_PARALLELISM, MIN_APPLY_PARALLELISM, MAX_APPLY_PARALLELISM, \
             LOOK_AHEAD_TRANSACTIONS, COORDSTATINTERVAL, COORDTIMER n",
            "CHUNK_SIZE size",
            "COMMIT_SERIALIZATION [FULL | DEPENDENT_TRANSACTIONS]",
        ],
    },
    Family {
        files: GROUPS,
        option_of: None,
        about: "Changes are passed on and checkpointed as soon as they arrive.",
        forms: &["CHECKPOINTSECS, EOFDELAY, EOFDELAYCSECS, FLUSHSECS, FLUSHCSECS n"],
    },
    Family {
        files: GROUPS,
        option_of: None,
        about: "Open transactions take none of Extract's memory, and the source recovers them.",
        forms: &[
            "BR [BRDIR folder] [BRINTERVAL size] [BRKEEPSTALEFILES] [BROFF] [BROFFONFAILURE] \
             [BRFSOPTION name] [BRRESET]",
            "BROFF",
            "TRANSMEMORY, LOBMEMORY [RAM size] [TRANSRAM size] [TRANSALLSOURCES size] \
             [INITTRANSRAM size] [RAMINCREMENT size] [DIRECTORY (list)]",
            "FUNCTIONSTACKSIZE n",
            "RECOVERYOPTIONS {APPENDMODE | OVERWRITEMODE}",
        ],
    },
    Family {
        files: EXTRACT,
        option_of: None,
        about: "SEND EXTRACT with SHOWTRANS lists the open transactions.",
        forms: &["WARNLONGTRANS size [, CHECKINTERVAL size] [, NOUSETHREADS] [, USELASTREADTIME]"],
    },
    Family {
        files: GROUPS,
        option_of: None,
        about: "Reports have a fixed content. STATS gives the counts.",
        forms: &[
            "STATOPTIONS [REPORTDETAIL | NOREPORTDETAIL] [REPORTFETCH | NOREPORTFETCH] \
             [RESETREPORTSTATS | NORESETREPORTSTATS] [REPORTCHARCONV | NOREPORTCHARCONV]",
            "WARNRATE, PTKMONITORFREQUENCY, PTKIRSTATSFREQUENCY, PTKMAXTABLES, PTKTABLEPOLLTIME n",
            "PASSTHRUMESSAGES, NOPASSTHRUMESSAGES",
            "PTKCAPTUREPROCSTATS, PTKCAPTURECACHEMGR, PTKCAPTUREIFT, PTKCAPTURENETWORK, \
             PTKCAPTUREQUEUESTATS, PTKCAPTURETABLESTATS, PTKCAPTUREBATCHSQL, PTKSPSTATS [TRUE | FALSE]",
            "LIST, NOLIST, TRACEALLOPEN, NOTCPSOURCETIMER, TCPSOURCETIMER",
            "CMDTRACE [ON | OFF | DETAIL]",
            "TRACE, TRACE2, TRACEINIT [DDL | DDLINCLUDE | DDLONLY] [FILE] [file] [THREADS (list)]",
            "TLTRACE [DEBUG] [LEVEL n] [DATA] [DDL] [DDLONLY] [FILE file] [PAUSE]",
        ],
    },
    Family {
        files: EXTRACT,
        option_of: None,
        about: "Extract never discards a row.",
        forms: &[
            "DISCARDFILE [file] [, APPEND | PURGE] [, MEGABYTES n | MAXBYTES n]",
            "NODISCARDFILE",
        ],
    },
    Family {
        files: GROUPS,
        option_of: None,
        about: "The discard file is aged by size, and takes every discarded row.",
        forms: &["DISCARDROLLOVER [AT time] [ON name]", "MAXDISCARDRECS n"],
    },
    Family {
        files: GROUPS,
        option_of: None,
        about: "Only Manager purges trails. Put the rule in mgr.prm.",
        forms: &["PURGEOLDEXTRACTS [trail] [USECHECKPOINTS | NOUSECHECKPOINTS] [MINKEEPHOURS n] \
             [MINKEEPDAYS n] [MINKEEPFILES n] [FREQUENCYMINUTES n] [FREQUENCYHOURS n]"],
    },
    Family {
        files: EXTRACT,
        option_of: None,
        about: "Trails roll over by size, and with SEND EXTRACT, ROLLOVER.",
        forms: &["ROLLOVER [AT time] [ON name] [REPORT]"],
    },
    Family {
        files: GROUPS,
        option_of: None,
        about: "Text is UTF-8 in every trail, and each connection asks for that.",
        forms: &[
            "TRAILCHARSETUNICODE, TRAILCHARSETASCII, VARWIDTHNCHAR, NOVARWIDTHNCHAR, \
             CHARSETCONVERSION",
            "SESSIONCHARSET name",
        ],
    },
    Family {
        files: EXTRACT,
        option_of: None,
        about: "Extract takes all values from the log.",
        forms: &[
            "FETCHOPTIONS [FETCHPKUPDATECOLS] [MISSINGROW name] [INCONSISTENTROW name] \
             [MAXFETCHSTATEMENTS n] [NOFETCH] [SUPPRESSDUPLICATES | NOSUPPRESSDUPLICATES] [USEKEY \
             | NOUSEKEY] [USELATESTVERSION | NOUSELATESTVERSION] [USESNAPSHOT | NOUSESNAPSHOT] \
             [USEROWID | NOUSEROWID] [DETAILEDDIAGNOSTICS] [DIAGNOSTICSONALL]",
            "FETCHUSERID user [PASSWORD password] [AES128 | AES192 | AES256 | BLOWFISH] \
             [ENCRYPTKEY name] [SYSDBA]",
            "FETCHUSERIDALIAS alias [DOMAIN name]",
        ],
    },
    Family {
        files: REPLICAT,
        option_of: None,
        about: "No row is fetched, so none is missing.",
        forms: &["REPFETCHEDCOLOPTIONS [INCONSISTENTROW action] [LATESTROWVERSION action] \
             [MISSINGROW action] [NOFETCH action] [REDUNDANTROW action] [SETIFMISSING [value]] \
             [SNAPSHOTROW action]"],
    },
    Family {
        files: MANAGER,
        option_of: None,
        about: "OpenGG needs no ports besides Manager's.",
        forms: &["DYNAMICPORTLIST text", "DYNAMICPORTREASSIGNDELAY n"],
    },
    Family {
        files: MANAGER,
        option_of: None,
        about: "START waits until the group runs or has failed.",
        forms: &["STARTUPVALIDATIONDELAY, STARTUPVALIDATIONDELAYCSECS n"],
    },
    Family {
        files: MANAGER,
        option_of: None,
        about: "OpenGG keeps no such records.",
        forms: &[
            "PURGEOLDTASKS {EXTRACT | REPLICAT | ER} name [, AFTER size] [, USESTOPSTATUS]",
            "PURGEDDLHISTORY, PURGEDDLHISTORYALT, PURGEMARKERHISTORY [MINKEEPDAYS n | \
             MINKEEPHOURS n] [, MAXKEEPDAYS n | MAXKEEPHOURS n] [, FREQUENCYMINUTES n | \
             FREQUENCYHOURS n]",
            "PURGEOLDHISTORY [MINKEEPDAYS n] [MAXKEEPDAYS n] [MINKEEPHOURS n] [MAXKEEPHOURS n] \
             [FREQUENCYMINUTES n] [FREQUENCYHOURS n]",
        ],
    },
    Family {
        files: MANAGER,
        option_of: None,
        about: "Manager needs no login of its own.",
        forms: &[
            "SOURCEDB, TARGETDB database [USERID user] [USERIDALIAS alias] [DOMAIN name] \
             [PASSWORD password] [AES128 | AES192 | AES256 | BLOWFISH] [ENCRYPTKEY name] [SYSDBA] \
             [SESSIONCHARSET name]",
            "USERID user [PASSWORD password] [AES128 | AES192 | AES256 | BLOWFISH] [ENCRYPTKEY \
             name] [SYSDBA]",
            "PASSWORD password [AES128 | AES192 | AES256 | BLOWFISH] [ENCRYPTKEY name] [SYSDBA]",
            "USERIDALIAS alias [DOMAIN name] [SYSDBA]",
        ],
    },
    Family {
        files: GLOBALS,
        option_of: None,
        about: "Groups pass on every heartbeat. ALTER HEARTBEATTABLE, FREQUENCY 0 pauses them.",
        forms: &["ENABLE_HEARTBEAT_TABLE, DISABLE_HEARTBEAT_TABLE"],
    },
    Family {
        files: GROUPS,
        option_of: None,
        about: "Groups pass on every heartbeat.",
        forms: &["ENABLE_HEARTBEAT_TABLE, DISABLE_HEARTBEAT_TABLE"],
    },
    Family {
        files: ALL,
        option_of: None,
        about: "It sets up a part of GoldenGate that OpenGG does not have.",
        forms: &[
            "USEIPV4, USEIPV6, USETHREADS, NOUSETHREADS, ENABLECATALOGNAMES, XAGENABLE, \
             NODUPMSGSUPPRESSION, UNLOCKEDTRAILFILES",
            "ENABLEMONITORING [UDP] [UDPPORT n] [HTTPPORT n]",
            "MGRSERVNAME, DDLTABLE, MARKERTABLE, CRYPTOENGINE name",
            "MAXGROUPS, MONITORING_HEARTBEAT_TIMEOUT n",
            "SYSLOG [ALL | NONE] [INFO] [WARN] [ERROR]",
            "JVMOPTIONS, VERIDATAREPORTAGE text",
        ],
    },
    Family {
        files: GLOBALS,
        option_of: None,
        about: "It belongs to a group here. Put it in each Extract's file.",
        forms: &["CACHEMGR [CACHESIZE size] [CACHEDIRECTORY folder [size]] [CACHEFSOPTION name] \
             [CACHEBUFFERSIZE size] [CACHEPAGEOUTSIZE size] [CACHESIZEMAX size]"],
    },
    Family {
        files: GLOBALS,
        option_of: None,
        about: "It belongs to Manager here. Put it in mgr.prm.",
        forms: &["UPREPORTMINUTES, UPREPORTHOURS n"],
    },
    Family {
        files: GLOBALS,
        option_of: None,
        about: "Files with row data can be read by their owner only.",
        forms: &["OUTPUTFILEUMASK n"],
    },
    Family {
        files: GLOBALS,
        option_of: None,
        about: "OpenGG has one trail format, with nine digits in file names.",
        forms: &[
            "TRAIL_SEQLEN_6D, TRAIL_SEQLEN_9D, USE_TRAILDEFS",
            "TRAILBYTEORDER {BIGENDIAN | LITTLEENDIAN | NATIVEENDIAN}",
        ],
    },
    Family {
        files: GLOBALS,
        option_of: None,
        about: "That is the default.",
        forms: &["NAMEMATCHIGNORECASE, NAMEMATCHNOWARNING, NOALLOWNULLABLEKEYS, \
             NOALLOWINVISIBLEINDEXKEYS"],
    },
    Family {
        files: EXTRACT,
        option_of: None,
        about: "Extract writes each transaction as it commits.",
        forms: &["GROUPTRANSOPS n"],
    },
    Family {
        files: EXTRACT,
        option_of: None,
        about: "OpenGG has one trail format.",
        forms: &["TRAILBYTEORDER {BIGENDIAN | LITTLEENDIAN | NATIVEENDIAN}", "ETOLDFORMAT"],
    },
    Family {
        files: REPLICAT,
        option_of: None,
        about: "Sequences are not replicated.",
        forms: &["CHECKSEQUENCEVALUE, NOCHECKSEQUENCEVALUE"],
    },
];
