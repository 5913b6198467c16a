//! What the families share: the meter, the runtimes and the value of drivers/text.h.

use std::ffi::c_long;
use std::future::{poll_fn, Future};
use std::task::Poll;
use std::time::Instant;

use tokio::runtime::{Builder, Runtime};

pub type Figures = Vec<(&'static str, f64)>;
pub type Workload = (&'static str, fn() -> Figures);

pub const TEXT_SIZE: usize = 40;

pub fn new_text() -> String {
    std::hint::black_box(String::from("xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx"))
}

fn cpu_nanoseconds() -> f64 {
    extern "C" {
        fn clock() -> c_long;
    }
    // SAFETY: it takes no arguments. POSIX fixes its unit at a microsecond.
    1e3 * unsafe { clock() } as f64
}

/// Calls `body`, and gives its wall time and the CPU time of all threads, for one operation.
pub fn time(operations: usize, body: impl FnOnce()) -> Figures {
    let (wall_before, cpu_before) = (Instant::now(), cpu_nanoseconds());
    body();
    let cpu = cpu_nanoseconds() - cpu_before;
    let wall = wall_before.elapsed().as_nanos() as f64;
    vec![("wall", wall / operations as f64), ("cpu", cpu / operations as f64)]
}

/// Where tasks run: on the thread that drives the workload, or on a pool of one.
#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    OneThread,
    Pool,
}

impl Place {
    pub fn runtime(self) -> Runtime {
        let mut builder = match self {
            Place::OneThread => Builder::new_current_thread(),
            Place::Pool => Builder::new_multi_thread(),
        };
        builder.worker_threads(1).enable_time().build().unwrap()
    }

    /// Runs `driver` on the calling thread. With no pool it is a task, for `run_ready` to queue.
    pub fn drive<T: Send + 'static>(
        self,
        runtime: &Runtime,
        driver: impl Future<Output = T> + Send + 'static,
    ) -> T {
        match self {
            Place::OneThread => runtime.block_on(runtime.spawn(driver)).unwrap(),
            Place::Pool => runtime.block_on(driver),
        }
    }

    /// Goes to the back of this thread's queue. `yield_now` would also poll the timers each time.
    pub async fn run_ready(self) {
        let mut done = self == Place::Pool;
        poll_fn(|context| {
            if std::mem::replace(&mut done, true) {
                return Poll::Ready(());
            }
            context.waker().wake_by_ref();
            Poll::Pending
        })
        .await
    }
}
