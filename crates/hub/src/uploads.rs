//! Taking uploads in, as long as they leave the database its room.

use std::io::{self, ErrorKind};
use std::sync::Mutex;
use std::time::Duration;

use testrig_files::{Cache, UploadId, pack};
use testrig_os::disk::space;
use testrig_protocol::files::FileAnswer;
use testrig_protocol::units;

/// Longer than a sender waits for a pack and then for a hub that is away.
pub(crate) const LONGEST_PAUSE: Duration = Duration::from_secs(300);
const LARGEST_RESERVE: u64 = 100_000_000;
/// No suite can run without its listing, so up to this size an upload may use most of the reserve.
const SMALL: u64 = 1_000_000;

/// What the disk has free, unless that is enough for `bytes`.
fn shortage(cache: &Cache, bytes: u64) -> Option<u64> {
    let space = space(cache.folder()).ok().filter(|space| space.total > 0)?;
    let reserve = LARGEST_RESERVE.min(space.total / 10);
    let reserve = if bytes > SMALL { reserve } else { reserve / 10 };
    (space.free < bytes.saturating_add(reserve)).then_some(space.free)
}

/// Stores a pack, if all that is `left` of its upload fits. Otherwise nothing of that upload stays.
pub(crate) fn put(
    cache: &Cache,
    upload: UploadId,
    left: u64,
    pack: &[u8],
) -> io::Result<FileAnswer> {
    // When two uploads do not fit together, only one is to be refused.
    static REFUSING: Mutex<()> = Mutex::new(());
    let refuse = |why: String| {
        cache.discard(upload);
        let advice = "make room with `testrig agents clean` or `testrig runs prune`";
        Ok(FileAnswer::Full(format!(
            "the hub's disk is too full ({why}); {advice}"
        )))
    };
    if shortage(cache, left).is_some() {
        let _turn = REFUSING.lock();
        cache.discard_abandoned(LONGEST_PAUSE);
        if let Some(free) = shortage(cache, left) {
            let [left, free] = [left, free].map(units::bytes);
            return refuse(format!("{left} to store, and {free} free"));
        }
    }
    match pack::open(pack, |bytes| cache.receive(upload, bytes)) {
        Err(error)
            if matches!(
                error.kind(),
                ErrorKind::StorageFull | ErrorKind::QuotaExceeded
            ) =>
        {
            refuse(error.kind().to_string())
        }
        stored => stored.map(|()| FileAnswer::Stored),
    }
}
