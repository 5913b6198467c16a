//! Tokio's side of drivers/streams.h.

use std::hint::black_box;
use std::time::Duration;

use futures_util::stream::{iter, StreamExt as Futures};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::mpsc::channel;
use tokio::time::timeout;
use tokio_stream::{Stream, StreamExt as Tokio};

use crate::harness::{time, Figures, Place, Workload};

const ITEMS: i64 = 4_000_000;
const CHANNEL_CAPACITY: usize = 1024;
const CALLS_AT_ONCE: usize = 16;
const MAP_WORKERS: usize = 2;
const RECEIVE_TIMEOUT: Duration = Duration::from_secs(10);

// With ":shared", one runtime has all the threads, and places the tasks itself.
pub const WORKLOADS: &[Workload] = &[
    ("stream/channel_on_1_thread", || summing(ITEMS, sum_below, on_one_thread)),
    ("stream/channel_across_2", || summing(ITEMS, sum_below, |n| apart(n, 1))),
    ("stream/channel_across_2:shared", || summing(ITEMS, sum_below, |n| shared(n, 1))),
    ("stream/channel_from_4", || summing(ITEMS / 2, sum_below, |n| apart(n, 4))),
    ("stream/channel_from_4:shared", || summing(ITEMS / 2, sum_below, |n| shared(n, 4))),
    ("stream/generator", || summing(5 * ITEMS, sum_below, generator)),
    ("stream/map_filter_sum", || summing(5 * ITEMS, |n| 6 * sum_below(n / 2), map_filter_sum)),
    ("stream/map_16_at_once", || summing(400_000, |n| 3 * sum_below(n), map_concurrently)),
    ("stream/receive_under_timeout", || summing(400_000, sum_below, receive_under_timeout)),
];

fn sum_below(count: i64) -> i64 {
    count * (count - 1) / 2
}

fn summing(items: i64, expected: fn(i64) -> i64, run: fn(i64) -> i64) -> Figures {
    let check = |count| assert_eq!(run(count), expected(count));
    check(items / 10);
    time(items as usize, || check(items))
}

fn pool(threads: usize) -> Runtime {
    Builder::new_multi_thread().worker_threads(threads).build().unwrap()
}

fn through_channel(count: i64, producers: i64, theirs: &Runtime, ours: &Runtime) -> i64 {
    let (sender, mut receiver) = channel(CHANNEL_CAPACITY);
    let each = count / producers;
    for producer in 0..producers {
        let sender = sender.clone();
        theirs.spawn(async move {
            for item in producer * each..(producer + 1) * each {
                sender.send(item).await.unwrap();
            }
        });
    }
    drop(sender);
    Place::OneThread.drive(ours, async move {
        let mut sum = 0;
        while let Some(item) = receiver.recv().await {
            sum += item;
        }
        sum
    })
}

fn on_one_thread(count: i64) -> i64 {
    let runtime = Place::OneThread.runtime();
    through_channel(count, 1, &runtime, &runtime)
}

fn apart(count: i64, producers: usize) -> i64 {
    through_channel(count, producers as i64, &pool(producers), &Place::OneThread.runtime())
}

fn shared(count: i64, producers: usize) -> i64 {
    let runtime = pool(producers + 1);
    through_channel(count, producers as i64, &runtime, &runtime)
}

/// `black_box` keeps the compiler from replacing the loop with a formula.
async fn sum_of(items: impl Stream<Item = i64>) -> i64 {
    Tokio::fold(items, 0, |sum, item| sum + black_box(item)).await
}

fn generator(count: i64) -> i64 {
    Place::OneThread.runtime().block_on(sum_of(async_stream::stream! {
        for item in 0..count {
            yield item;
        }
    }))
}

fn map_filter_sum(count: i64) -> i64 {
    let triples = Tokio::map(iter(0..count), |item| 3 * item);
    Place::OneThread.runtime().block_on(sum_of(Tokio::filter(triples, |item| item % 2 == 0)))
}

fn map_concurrently(count: i64) -> i64 {
    Place::OneThread.drive(&pool(MAP_WORKERS), async move {
        let calls = Tokio::map(iter(0..count), |item| tokio::spawn(async move { 3 * item }));
        sum_of(Tokio::map(Futures::buffered(calls, CALLS_AT_ONCE), Result::unwrap)).await
    })
}

fn receive_under_timeout(count: i64) -> i64 {
    Place::OneThread.drive(&Place::OneThread.runtime(), async move {
        let (ask, mut requests) = channel(1);
        let (reply, mut replies) = channel(1);
        tokio::spawn(async move {
            while let Some(item) = requests.recv().await {
                reply.send(item).await.unwrap();
            }
        });
        let mut sum = 0;
        for item in 0..count {
            ask.send(item).await.unwrap();
            sum += timeout(RECEIVE_TIMEOUT, replies.recv()).await.unwrap().unwrap();
        }
        sum
    })
}
