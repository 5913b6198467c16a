//! The counterpart of drivers/in_flight.h. A request is a task that awaits a oneshot channel
//! under a timeout, and then runs the stage and the handler.

use std::hint::black_box;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::Barrier;
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::timeout;

use crate::harness::{new_text, time, Figures, Place, Workload, TEXT_SIZE};

pub const WORKLOADS: &[Workload] = &[
    ("memory/1M_in_flight", memory),
    ("main_job/1_in_flight", || in_flight::<i32>(1, Place::OneThread, 1)),
    ("main_job/10k_in_flight", || in_flight::<i32>(10_000, Place::OneThread, 1)),
    ("main_job/1M_in_flight", || in_flight::<i32>(1_000_000, Place::OneThread, 1)),
    ("main_job/2_threads", || in_flight::<i32>(10_000, Place::OneThread, 2)),
    ("main_job/stage_on_a_pool", || in_flight::<i32>(10_000, Place::Pool, 1)),
    ("main_job/string_value", || in_flight::<String>(10_000, Place::OneThread, 1)),
];

const STEPS: usize = 300_000;
const LIMIT: Duration = Duration::from_secs(10);
const STEPS_BETWEEN_RUNS: usize = 64;

trait Value: Send + 'static {
    fn new(step: usize) -> Self;
    fn stage_and_handler(self);
}

impl Value for i32 {
    fn new(step: usize) -> Self {
        step as i32
    }

    fn stage_and_handler(self) {
        black_box(self + 1);
    }
}

impl Value for String {
    fn new(_step: usize) -> Self {
        new_text()
    }

    fn stage_and_handler(self) {
        assert_eq!(black_box(self).len(), TEXT_SIZE);
    }
}

/// Counts successes. One thread adds, so it needs no locked instruction.
#[derive(Default)]
#[repr(align(64))]
struct Tally(AtomicUsize);

/// One thread's requests in flight.
struct Ring<V> {
    place: Place,
    tally: &'static Tally,
    slots: Vec<Option<oneshot::Sender<V>>>,
    oldest: usize,
}

impl<V: Value> Ring<V> {
    fn new(size: usize, place: Place) -> Self {
        let slots = (0..size).map(|_| None).collect();
        Ring { place, tally: Box::leak(Box::default()), slots, oldest: 0 }
    }

    fn start(&mut self, slot: usize) {
        let (sender, receiver) = oneshot::channel::<V>();
        let Tally(count) = self.tally;
        tokio::spawn(async move {
            // The channel fails only when the ring is dropped, after the timing.
            if let Ok(value) = timeout(LIMIT, receiver).await.expect("a request timed out") {
                value.stage_and_handler();
                count.store(count.load(Ordering::Relaxed) + 1, Ordering::Release);
            }
        });
        self.slots[slot] = Some(sender);
    }

    async fn fill(mut self) -> Self {
        (0..self.slots.len()).for_each(|slot| self.start(slot));
        self.place.run_ready().await;
        self
    }

    /// Returns once every handler has run. A task must run before it is answered, or it would
    /// never arm its timeout. Only the pool's worker, if it falls behind, is spared some.
    async fn turn(mut self, steps: usize) -> Self {
        let finished = self.tally.0.load(Ordering::Acquire) + steps;
        let between_runs = STEPS_BETWEEN_RUNS.min(self.slots.len());
        let mut until_run = between_runs;
        for step in 0..steps {
            let sender = self.slots[self.oldest].take().unwrap();
            assert!(sender.send(V::new(step)).is_ok());
            self.start(self.oldest);
            self.oldest = if self.oldest + 1 == self.slots.len() { 0 } else { self.oldest + 1 };
            until_run -= 1;
            if until_run == 0 {
                until_run = between_runs;
                self.place.run_ready().await;
            }
        }
        self.place.run_ready().await;
        while self.tally.0.load(Ordering::Acquire) < finished {
            std::thread::sleep(Duration::from_micros(100));
            self.place.run_ready().await;
        }
        self
    }
}

/// Each thread has a runtime of its own, so that they share no lock.
fn in_flight<V: Value>(size: usize, place: Place, threads: usize) -> Figures {
    let steps = STEPS.max(size);
    let each = steps / threads;
    let together = Barrier::new(threads);
    let work = || {
        let runtime = place.runtime();
        let ring = place.drive(&runtime, Ring::<V>::new(size, place).fill());
        let ring = place.drive(&runtime, ring.turn(each / 5));
        together.wait();
        let mut left = None;
        let figures = time(steps, || {
            left = Some(place.drive(&runtime, ring.turn(each)));
            together.wait();
        });
        together.wait(); // Keeps the tidying out of the timing.
        figures
    };
    std::thread::scope(|scope| {
        for _ in 1..threads {
            scope.spawn(work);
        }
        work()
    })
}

fn resident_bytes() -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let mut words = status.split_whitespace().skip_while(|word| *word != "VmRSS:");
    1024.0 * words.nth(1).unwrap().parse::<f64>().unwrap()
}

fn memory() -> Figures {
    const IN_FLIGHT: usize = 1_000_000;
    let place = Place::OneThread;
    let (runtime, ring) = (place.runtime(), Ring::<i32>::new(IN_FLIGHT, place));
    let before = resident_bytes();
    let _ring = place.drive(&runtime, ring.fill());
    vec![("bytes", (resident_bytes() - before) / IN_FLIGHT as f64)]
}
