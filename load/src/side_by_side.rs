//! Working through a list on several threads, each with a connection of its own.

use std::panic::resume_unwind;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use crate::Result;

/// Gives each of `seats` a thread, which takes the next task until none is left or one has failed.
/// A thread calls `open` when it gets its first.
pub fn side_by_side<Seat: Send, Worker, Task: Sync>(
    seats: impl IntoIterator<Item = Seat>,
    tasks: &[Task],
    open: impl Fn(Seat) -> Result<Worker> + Sync,
    work: impl Fn(&mut Worker, &Task) -> Result<()> + Sync,
) -> Result<()> {
    let next = AtomicUsize::new(0);
    let take = || tasks.get(next.fetch_add(1, Relaxed));

    let run = |seat| {
        let Some(first) = take() else { return Ok(()) };
        let mut worker = open(seat)?;
        let mut own = [first].into_iter().chain(std::iter::from_fn(take));

        own.try_for_each(|task| work(&mut worker, task))
    };
    let run_or_halt = |seat| run(seat).inspect_err(|_| next.store(tasks.len(), Relaxed));

    thread::scope(|scope| {
        let threads: Vec<_> =
            seats.into_iter().map(|seat| scope.spawn(|| run_or_halt(seat))).collect();

        threads.into_iter().try_for_each(|it| it.join().unwrap_or_else(|bug| resume_unwind(bug)))
    })
}
