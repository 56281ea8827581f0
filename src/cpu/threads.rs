//! The private thread pool, which leaves rayon's global one to the application.

use std::sync::OnceLock;

use faer::Par;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// Below this many arithmetic operations, waking the pool costs more than it saves.
const PARALLEL_WORK: usize = 1 << 21;

/// The pool, unless threads cannot be had: none could be started, or a fork has left them behind.
fn pool() -> Option<&'static ThreadPool> {
    static POOL: OnceLock<(u32, Option<ThreadPool>)> = OnceLock::new();
    let (owner, pool) = POOL.get_or_init(|| {
        (std::process::id(), ThreadPoolBuilder::new().thread_name(|index| format!("syclone-{index}")).build().ok())
    });
    pool.as_ref().filter(|pool| pool.current_num_threads() > 1 && *owner == std::process::id())
}

/// Runs `job`, which does about `work` operations. It may use rayon only if it is given more than one thread.
pub(crate) fn with_threads<R: Send>(work: usize, job: impl FnOnce(Par) -> R + Send) -> R {
    let Some(pool) = (work >= PARALLEL_WORK).then(pool).flatten() else { return job(Par::Seq) };
    let run = || pool.install(|| job(Par::rayon(pool.current_num_threads())));
    if rayon::current_thread_index().is_none() || pool.current_thread_index().is_some() {
        return run();
    }
    // A worker of the application's pool would run that pool's other jobs while it waited for ours, with the
    // queue's locks held. Joining a thread only blocks.
    std::thread::scope(|scope| scope.spawn(run).join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
