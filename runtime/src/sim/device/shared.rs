//! A job that either of two threads may run, and whose result the one that does not can wait for.
//!
//! Time and values run side by side, and time only waits for values if a program reads one. Whoever
//! needs the job first runs it, so the two never wait for each other, even on a single thread.

use std::sync::{Mutex, OnceLock, PoisonError};

pub(super) struct Shared<F, T> {
    job: Mutex<Option<F>>,
    /// `None` inside if the job has panicked.
    result: OnceLock<Option<T>>,
}

/// Ends the waiting when the job returns or unwinds.
struct Finish<'a, T>(&'a OnceLock<Option<T>>, Option<T>);

impl<T> Drop for Finish<'_, T> {
    fn drop(&mut self) {
        self.0.get_or_init(|| self.1.take());
    }
}

impl<F: FnOnce() -> T, T> Shared<F, T> {
    pub fn new(job: F) -> Self {
        Self { job: Mutex::new(Some(job)), result: OnceLock::new() }
    }

    /// Runs the job, unless it has been started.
    pub fn run(&self) {
        let job = self.job.lock().unwrap_or_else(PoisonError::into_inner).take();
        if let Some(job) = job {
            let mut finish = Finish(&self.result, None);
            finish.1 = Some(job());
        }
    }

    pub fn wait(&self) -> Option<&T> {
        if self.result.get().is_none() {
            self.run();
        }
        self.result.wait().as_ref()
    }

    pub fn into_result(self) -> Option<T> {
        self.result.into_inner().flatten()
    }
}
