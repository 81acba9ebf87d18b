//! Finds out how a trail ends, for a writer that is about to go on with it. It changes no byte.
//!
//! | Found from the checkpoint on | Verdict |
//! |---|---|
//! | whole records to the end of the last file | go on there |
//! | a bad record in the last file, past the synced point | a torn tail: the records end before it |
//! | a record that is whole but was altered, anywhere | damage: stop |
//! | a bad record, or the end of the files, anywhere else | damage: stop |

use nix::fcntl::{PosixFadviseAdvice, posix_fadvise};
use serde::{Deserialize, Serialize};

use super::{Damage, Kind, Record, TrailError, TrailFile, TrailMark, TrailName};
use crate::files::{self, OnFile};
use crate::position::{Csn, Identity, Rba, SourcePosition, TrailPosition};
use crate::wallet::Wallet;

/// The last whole transaction in a trail.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LastCommit {
    pub csn: Csn,
    pub resume: SourcePosition,
}

/// The end of a trail, all of which is now on disk.
#[derive(Debug)]
pub(super) struct Tail {
    pub end: TrailMark,
    pub last_file: TrailFile,
    pub torn: bool,
    pub in_transaction: bool,
    /// `None` if no transaction ends past the position that the scan began at.
    pub last_commit: Option<LastCommit>,
}

/// `from` lies between transactions or at the start of a file. `published` is what the head says.
pub(super) fn scan(
    trail: &TrailName,
    identity: Option<Identity>,
    from: TrailPosition,
    published: Option<TrailMark>,
    wallet: &Wallet,
) -> Result<Tail, TrailError> {
    let missing = |seqno| TrailError::Missing { path: trail.file(seqno) };
    let (mut file, header) = TrailFile::open_member(trail, from.seqno, identity, wallet)?
        .ok_or_else(|| missing(from.seqno))?;
    file.authenticate()?;
    file.seek(from.rba);

    let published = published.filter(|mark| mark.trail == header.trail);
    let synced = published.map_or(from, |mark| mark.position.max(from));
    let mut seqno = from.seqno;
    let mut transactions = Transactions::default();

    while let Some((mut next, next_header)) =
        TrailFile::open_member(trail, seqno.next(), Some(header.trail), wallet)?
    {
        next.authenticate()?;
        let replaced = || TrailError::Replaced { path: next.path().to_owned() };
        transactions.follow(&mut file, next_header.previous_end.ok_or_else(replaced)?)?;
        (file, seqno) = (next, next_header.seqno);
    }
    if synced.seqno > seqno {
        return Err(missing(seqno.next()));
    }

    let size = settle(&file)?;
    let vouched = if synced.seqno == seqno { synced.rba } else { Rba(0) };

    if size < vouched {
        return Err(file.damaged(size, Damage::CutShort));
    }
    match transactions.follow(&mut file, size) {
        Err(TrailError::Damaged { rba, damage, .. })
            if rba >= vouched && damage != Damage::Altered =>
        {
            file.seek(rba)
        }
        other => other?,
    }

    Ok(Tail {
        end: TrailMark { trail: header.trail, position: TrailPosition { seqno, rba: file.rba() } },
        torn: file.rba() < size,
        in_transaction: transactions.open.is_some(),
        last_commit: transactions.last_commit,
        last_file: file,
    })
}

/// Syncs the last file and drops it from the cache. After a failed sync, the cache can hold bytes
/// that never reached the disk, and a second sync would not say so.
fn settle(file: &TrailFile) -> Result<Rba, TrailError> {
    file.handle().sync_data().on_file("sync", file.path())?;
    files::sync_folder_of(file.path())?;

    posix_fadvise(file.handle(), 0, 0, PosixFadviseAdvice::POSIX_FADV_DONTNEED)
        .on_file("reread", file.path())?;
    Ok(file.size()?)
}

#[derive(Default)]
struct Transactions {
    open: Option<Csn>,
    last_commit: Option<LastCommit>,
}

impl Transactions {
    fn follow(&mut self, file: &mut TrailFile, limit: Rba) -> Result<(), TrailError> {
        while let Some(frame) = file.next_frame(limit)? {
            if !matches!(frame.kind, Kind::Begin | Kind::Continue | Kind::Commit | Kind::Abandon) {
                continue;
            }
            match (file.record(frame)?, self.open.take()) {
                (Record::Begin(begin) | Record::Continue(begin), _) => self.open = Some(begin.csn),
                (Record::Commit(resume), Some(csn)) => {
                    self.last_commit = Some(LastCommit { csn, resume });
                }
                _ => {}
            }
        }
        Ok(())
    }
}
