//! What a call may do once its queue has made one like it.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};

use syclone::{Buffer, Graph, Kernels, Matrix, Queue, Result, blas, cuda, fft, rng, solver, vm};

use crate::two_devices;

thread_local! {
    static ALLOCATIONS: Cell<u64> = const { Cell::new(0) };
}

/// Counts this program's allocations by thread. The driver's, simulated or real, do not pass through it.
struct Counting;

// SAFETY: every request goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.update(|count| count + 1);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(start, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

pub fn a_warm_call_allocates_creates_and_waits_for_nothing() {
    let ([device, _], sim) = two_devices();
    let check = |kernels| -> Result<()> {
        let queue = Queue::builder(&device).kernels(kernels).build()?;
        let (a, mut c) =
            (Matrix::from_col_major(&queue, [2, 2], &[2.0f64, 1.0, 1.0, 2.0])?, Matrix::zeros(&queue, [2, 2])?);
        let cholesky = solver::Cholesky::factor(&queue, Matrix::copy_of(&queue, &a, a.layout())?)?;
        let [mut x, mut y, mut sum] = [4, 4, 1].map(|len| Buffer::<f64>::zeros(&queue, len).unwrap());
        let (plan, mut spectrum) = (fft::real::<f64>([4]).plan(&device)?, Buffer::zeros(&queue, 3)?);
        let mut engine = rng::Philox4x32x10::new(&queue, 1)?;
        let graph = Graph::record(&queue, |q| blas::axpy(q, 1.0, &x, &mut y))?;
        let mut every_domain = || {
            rng::generate(&queue, &mut engine, rng::Uniform::new(0.0, 1.0)?, &mut x)?;
            blas::gemm(&queue, 1.0, &a, a.t(), 0.0, &mut c)?;
            blas::axpy(&queue, 2.0, &x, &mut y)?;
            blas::dot_into(&queue, &x, &y, &mut sum)?;
            vm::mul(&queue, &sum, &x, &mut y)?;
            plan.forward(&queue, &y, &mut spectrum)?;
            cholesky.solve_in_place(&queue, &mut c)?;
            graph.launch(&queue)?;
            cuda::submit(&queue, (x.read(), y.read(), c.write()), |native, _| native.scratch(100).map(drop))
        };
        (0..2).try_for_each(|_| every_domain())?;

        // The task ends only once the warm calls have returned, or else after a long time.
        static RETURNED: AtomicBool = AtomicBool::new(false);
        RETURNED.store(false, Ordering::SeqCst);
        queue.host_task((), |()| {
            let naps = (0..10_000).take_while(|_| !RETURNED.load(Ordering::SeqCst));
            let waited = naps.map(|_| std::thread::sleep(std::time::Duration::from_millis(1))).count() == 10_000;
            if waited { Err(syclone::Error::external("a warm call waited")) } else { Ok(()) }
        })?;
        let (calls, allocations) = (sim.map(|sim| sim.calls()), ALLOCATIONS.get());
        (0..5).try_for_each(|_| every_domain())?;
        assert_eq!(ALLOCATIONS.get(), allocations, "a warm call allocated");
        for (name, count) in sim.map_or_default(|sim| sim.calls()) {
            let is_costly = ["Create", "Alloc", "Load", "Synchronize", "Retain"].iter().any(|word| name.contains(word));
            assert!(
                !is_costly || calls.as_ref().and_then(|calls| calls.get(name)) == Some(&count),
                "a warm call made {name}"
            );
        }
        RETURNED.store(true, Ordering::SeqCst);
        queue.wait()
    };
    check(Kernels::Fastest).and(check(Kernels::Vendor)).unwrap();
}

pub fn a_size_used_before_needs_no_allocation_and_no_clearing() {
    let ([device, _], sim) = two_devices();
    let (queue, sim) = (Queue::new(&device).unwrap(), sim.expect("only the simulator counts calls"));
    let x = Buffer::from_slice(&queue, &[1.0f32; 100]).unwrap();
    let temporary_copy = || syclone::copy(&queue, &x, &mut Buffer::zeros(&queue, 100).unwrap()).unwrap();
    let count = |word| sim.calls().iter().filter(|call| call.0.contains(word)).map(|call| call.1).sum::<u64>();
    temporary_copy();
    let before = ["Alloc", "Free", "Memset"].map(count);
    (0..10).for_each(|_| temporary_copy());
    assert_eq!(["Alloc", "Free", "Memset"].map(count), before);
}
