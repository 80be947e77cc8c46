//! Waiting for a future from ordinary blocking code, with a deadline.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::Instant;

use tokio::task::coop::unconstrained;

/// Polls `future` on this thread until it is ready, or gives `None` once `deadline` has passed.
/// The future is polled at least once.
pub(super) fn block_until<F: Future>(deadline: Instant, future: F) -> Option<F::Output> {
    let waker = Waker::from(Arc::new(ThreadWaker(thread::current())));
    // On one of tokio's own threads, tokio could tell the future to yield to its scheduler, which
    // this very call is blocking. `unconstrained` turns that off.
    let mut future = pin!(unconstrained(future));

    loop {
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return Some(output);
        }
        let time_left = deadline.saturating_duration_since(Instant::now());
        if time_left.is_zero() {
            return None;
        }
        thread::park_timeout(time_left);
    }
}

/// Polls `future` without waiting, and gives its output if it is ready already.
pub(super) fn poll_once<F: Future>(future: F) -> Option<F::Output> {
    block_until(Instant::now(), future)
}

/// Wakes a future by unparking the thread that waits for it.
struct ThreadWaker(Thread);

impl Wake for ThreadWaker {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}
