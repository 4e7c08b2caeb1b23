//! The thread that writes. The program only asks and waits a bounded time, so a file system that
//! hangs cannot hang it.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Mutex, OnceLock, mpsc};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use pat_format::records::Cause;

use super::store::Store;
use crate::os::aside;
use crate::os::signals::BlockedSignals;
use crate::recorder::Local;
use crate::run::{Session, notes};

const LONGEST_START: Duration = Duration::from_millis(250);

#[derive(Default)]
pub(crate) struct Flusher {
    store: Mutex<Store>,
    thread: OnceLock<Thread>,
    is_stopped: AtomicBool,
    /// The latest [`Request`]. None replaces the last one.
    request: AtomicU64,
    asked: AtomicU64,
    /// Some thread waits for its events to be written.
    has_full_buffer: AtomicBool,
    /// How many requests are served; all, once the last file is written.
    served: AtomicU64,
    /// The size of the latest snapshot; 0 if it was not written.
    bytes_written: AtomicU64,
}

#[derive(Clone, Copy)]
struct Request {
    cause: Cause,
    is_last: bool,
}

impl Request {
    fn pack(self) -> u64 {
        let (kind, detail) = match self.cause {
            Cause::Interval => (0, 0),
            Cause::Exit => (1, 0),
            Cause::Signal(signal) => (2, signal),
            Cause::MpiAbort(code) => (3, code),
            Cause::Request => (4, 0),
        };
        u64::from(detail as u32) << 32 | kind << 1 | u64::from(self.is_last)
    }

    fn unpack(bits: u64) -> Self {
        let detail = (bits >> 32) as i32;
        let cause = match bits as u32 >> 1 {
            0 => Cause::Interval,
            1 => Cause::Exit,
            2 => Cause::Signal(detail),
            3 => Cause::MpiAbort(detail),
            _ => Cause::Request,
        };
        Self {
            cause,
            is_last: bits & 1 == 1,
        }
    }
}

impl Flusher {
    pub(crate) fn start(&'static self, session: &'static Session, interval: Option<Duration>) {
        // Without it the flusher opens its files itself.
        let _ = spawn("pat-files", |announce| aside::serve(announce));
        let spawned = spawn("pat-flusher", move |announce| {
            announce();
            aside::engage();
            self.run(session, interval);
            aside::dismiss();
        });
        match spawned.inspect_err(|_| aside::dismiss()) {
            Ok(thread) => _ = self.thread.set(thread),
            Err(error) => notes::add(format!(
                "no snapshots are written while the job runs, since no thread could be started \
                 ({error}); raise `ulimit -u`"
            )),
        }
    }

    /// Ends the thread. Whoever asks from now on does the writing.
    pub(crate) fn stop(&self) {
        self.is_stopped.store(true, SeqCst);
        self.thread.get().inspect(|thread| thread.unpark());
    }

    /// Returns the bytes written.
    pub(crate) fn request(
        &self,
        session: &Session,
        cause: Cause,
        is_last: bool,
        patience: Duration,
    ) -> Option<u64> {
        let replace =
            |old| (!Request::unpack(old).is_last).then(|| Request { cause, is_last }.pack());
        let _ = self.request.fetch_update(SeqCst, SeqCst, replace);
        let ticket = self.asked.fetch_add(1, SeqCst) + 1;
        let start = Instant::now();
        while self.served.load(SeqCst) < ticket {
            if start.elapsed() > patience {
                give_up(session, is_last, patience);
                return None;
            }
            match self.thread.get().filter(|_| !self.is_stopped.load(SeqCst)) {
                Some(thread) => thread.unpark(),
                None => {
                    let _blocked = BlockedSignals::new();
                    self.serve(session);
                }
            }
            thread::sleep(Duration::from_micros(200));
        }
        Some(self.bytes_written.load(SeqCst)).filter(|&bytes| bytes > 0)
    }

    /// Has the full buffers of events written. It does not wait for that.
    pub(crate) fn ask_for_room(&self, session: &Session) {
        match self.thread.get().filter(|_| !self.is_stopped.load(SeqCst)) {
            Some(thread) => {
                self.has_full_buffer.store(true, SeqCst);
                thread.unpark();
            }
            None => self.make_room(session),
        }
    }

    fn make_room(&self, session: &Session) {
        if let Ok(mut store) = self.store.try_lock() {
            store.events.drain(session, true);
        }
    }

    fn run(&self, session: &Session, interval: Option<Duration>) {
        // Each process starts at its own point of the interval, so that ranks do not write at once.
        let share = 0.5 + f64::from(session.id.0 as u16) / f64::from(1 << 17);
        let after = |share| Instant::now().checked_add(interval?.mul_f64(share));
        let mut due = after(share);
        while !self.is_stopped.load(SeqCst) {
            if self.has_full_buffer.swap(false, SeqCst) {
                self.make_room(session);
            }
            if self.served.load(SeqCst) < self.asked.load(SeqCst) {
                self.serve(session);
                continue;
            }
            match due.map(|due| due.saturating_duration_since(Instant::now())) {
                None => thread::park(),
                Some(Duration::ZERO) => {
                    due = after(1.0);
                    self.save(
                        session,
                        Request {
                            cause: Cause::Interval,
                            is_last: false,
                        },
                        0,
                    );
                }
                Some(time_left) => thread::park_timeout(time_left),
            }
        }
    }

    fn serve(&self, session: &Session) {
        let ticket = self.asked.load(SeqCst);
        self.save(session, Request::unpack(self.request.load(SeqCst)), ticket);
    }

    fn save(&self, session: &Session, Request { cause, is_last }: Request, ticket: u64) {
        if let Ok(mut store) = self.store.try_lock()
            && self.served.load(SeqCst) != u64::MAX
        {
            self.bytes_written
                .store(store.save(session, cause, is_last).unwrap_or(0), SeqCst);
            self.served
                .fetch_max(if is_last { u64::MAX } else { ticket }, SeqCst);
        }
    }
}

/// Starts a thread that is not recorded, and waits until it announces that it runs.
fn spawn(name: &str, run: impl FnOnce(&dyn Fn()) + Send + 'static) -> io::Result<Thread> {
    // The thread inherits the mask, so no signal of the program's is ever delivered to it.
    let _blocked = BlockedSignals::new();
    let (announce, is_running) = mpsc::channel();
    let handle = thread::Builder::new().name(name.into()).spawn(move || {
        Local::with(Local::switch_off);
        run(&|| _ = announce.send(()));
    })?;
    // Once Rust is reporting a stack overflow, it lets no thread finish its start.
    let _ = is_running.recv_timeout(LONGEST_START);
    Ok(handle.thread().clone())
}

fn give_up(session: &Session, is_last: bool, patience: Duration) {
    if let Some(to) = session
        .destination
        .get()
        .filter(|to| is_last && to.speaks_for_the_run())
    {
        notes::say(format_args!(
            "gave up writing to {} after {patience:?}; check that file system",
            to.experiment.display(),
        ));
    }
}
