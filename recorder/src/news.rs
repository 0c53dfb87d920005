//! Lets a thread sleep until another has left it work.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// Work for one thread, which [`News::attend`] starts.
#[derive(Default)]
pub(crate) struct News {
    /// Those who tell and the one who acts must share a lock of their own, which orders the work itself.
    is_fresh: AtomicBool,
    has_ended: Mutex<bool>,
    changed: Condvar,
}

impl News {
    /// This is cheap while earlier news waits.
    pub(crate) fn tell(&self) {
        if !self.is_fresh.load(Relaxed) {
            let _held = self.lock();
            self.is_fresh.store(true, Relaxed);
            self.changed.notify_one();
        }
    }

    /// While `work` goes on, calls `act` at most `delay` after any news, and never without news.
    pub(crate) fn attend<T>(
        &self,
        delay: Duration,
        act: impl Fn() + Send,
        work: impl FnOnce() -> T,
    ) -> T {
        std::thread::scope(|scope| {
            let _ending = Ending(self);
            scope.spawn(move || {
                while self.gather(delay) {
                    act();
                }
            });
            work()
        })
    }

    /// Waits for news, and then for `delay`. False once the work has ended.
    fn gather(&self, delay: Duration) -> bool {
        let is_quiet = |has_ended: &mut bool| !*has_ended && !self.is_fresh.load(Relaxed);
        let held = self.changed.wait_while(self.lock(), is_quiet);
        let held = held.unwrap_or_else(PoisonError::into_inner);
        let waited = self.changed.wait_timeout_while(held, delay, |it| !*it);
        let (has_ended, _) = waited.unwrap_or_else(PoisonError::into_inner);
        self.is_fresh.store(false, Relaxed);
        !*has_ended
    }

    fn lock(&self) -> MutexGuard<'_, bool> {
        self.has_ended
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

/// Ends the attending, even if the work panics.
struct Ending<'a>(&'a News);

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        *self.0.lock() = true;
        self.0.changed.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    #[test]
    fn each_piece_of_news_is_acted_on_and_nothing_else_is() {
        let (news, (acted, acts)) = (News::default(), mpsc::channel());
        let work = || {
            for _ in 0..1000 {
                news.tell();
                acts.recv().unwrap();
            }
        };
        news.attend(Duration::ZERO, || acted.send(()).unwrap(), work);
        assert_eq!(acts.try_iter().count(), 0);
    }
}
