//! Tokio's side of drivers/mutex.h.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::Arc;

use tokio::runtime::Builder;
use tokio::sync::Mutex;

use crate::harness::{time, Figures, Workload};

pub const WORKLOADS: &[Workload] = &[
    ("mutex/uncontended", || locking(10_000_000, 1, 1)),
    ("mutex/contended", || locking(1_000_000, 100, 1)),
    ("mutex/contended_on_2_threads", || locking(1_000_000, 100, 2)),
];

#[derive(Default)]
struct Tally {
    started: AtomicUsize,
    count: Mutex<usize>,
}

async fn count(tally: Arc<Tally>, rounds: usize) {
    tally.started.fetch_add(1, SeqCst);
    for _ in 0..rounds {
        *tally.count.lock().await += 1;
    }
}

fn contest(locks: usize, tasks: usize, threads: usize) {
    let runtime = Builder::new_multi_thread().worker_threads(threads).build().unwrap();
    let tally = Arc::new(Tally::default());
    let held = tally.count.try_lock().unwrap();
    let handles: Vec<_> =
        (0..tasks).map(|_| runtime.spawn(count(tally.clone(), locks / tasks))).collect();
    while tally.started.load(SeqCst) < tasks {
        std::thread::yield_now();
    }
    drop(held);
    for handle in handles {
        runtime.block_on(handle).unwrap();
    }
    assert_eq!(*tally.count.try_lock().unwrap(), locks);
}

fn locking(locks: usize, tasks: usize, threads: usize) -> Figures {
    contest(locks / 10, tasks, threads);
    time(locks, || contest(locks, tasks, threads))
}
