//! The counterpart of drivers/whole_request.h. It needs no scope, because the runtime itself
//! tracks its tasks and cancels them at shutdown.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::Mutex;
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::timeout;

use crate::harness::{new_text, time, Figures, Place, Workload, TEXT_SIZE};

pub const WORKLOADS: &[Workload] = &[
    ("whole_request/100_in_flight", || whole_requests(100, Place::OneThread)),
    ("whole_request/10k_in_flight", || whole_requests(10_000, Place::OneThread)),
    ("whole_request/on_a_pool", || whole_requests(10_000, Place::Pool)),
];

const REQUESTS: usize = 150_000;
const REQUEST_DEADLINE: Duration = Duration::from_secs(10);
const CALL_TIMEOUT: Duration = Duration::from_secs(5);

#[repr(align(64))]
struct Calls(Mutex<Vec<oneshot::Sender<String>>>);

#[repr(align(64))]
struct Totals {
    finished: AtomicUsize,
    bytes: AtomicUsize,
}

static CALLS: Calls = Calls(Mutex::new(Vec::new()));
static TOTALS: Totals = Totals { finished: AtomicUsize::new(0), bytes: AtomicUsize::new(0) };

tokio::task_local! {
    static ID: i64;
}

fn call() -> oneshot::Receiver<String> {
    let (sender, receiver) = oneshot::channel();
    CALLS.0.lock().unwrap().push(sender);
    receiver
}

async fn serve() -> Option<usize> {
    let user = call().await.ok()?;
    let limited = || timeout(CALL_TIMEOUT, call());
    let (a, b, c) = tokio::try_join!(limited(), limited(), limited()).ok()?;
    assert!(ID.get() >= 0);
    Some(user.len() + a.ok()?.len() + b.ok()?.len() + c.ok()?.len())
}

async fn request() {
    let bytes = timeout(REQUEST_DEADLINE, serve()).await;
    TOTALS.bytes.fetch_add(bytes.ok().flatten().unwrap_or(0), SeqCst);
    TOTALS.finished.fetch_add(1, SeqCst);
}

/// Starts requests and answers their calls, until `total` have finished.
async fn serve_until(total: usize, in_flight: usize, place: Place) {
    let finished = || TOTALS.finished.load(SeqCst);
    let mut calls = Vec::new();
    let mut started = finished();
    while finished() < total {
        while started < total && started - finished() < in_flight {
            tokio::spawn(ID.scope(started as i64, request()));
            started += 1;
        }
        place.run_ready().await;
        std::mem::swap(&mut calls, &mut *CALLS.0.lock().unwrap());
        if calls.is_empty() && place == Place::Pool {
            std::thread::sleep(Duration::from_micros(50));
        }
        for call in calls.drain(..) {
            call.send(new_text()).unwrap();
        }
        place.run_ready().await;
    }
    assert_eq!(TOTALS.bytes.load(SeqCst), 4 * TEXT_SIZE * total);
}

fn whole_requests(in_flight: usize, place: Place) -> Figures {
    let runtime = place.runtime();
    let warm_up = (REQUESTS / 10).max(2 * in_flight);
    place.drive(&runtime, serve_until(warm_up, in_flight, place));
    time(REQUESTS, || place.drive(&runtime, serve_until(warm_up + REQUESTS, in_flight, place)))
}
