//! State that calls share, and the order between queues.

use std::collections::BTreeSet;
use std::sync::Arc;

use cuda_sim::Config;
use interop_tests::rig::oracle::{self, LEN, assert_close};
use interop_tests::rig::workload::{self, context_of, gpus, stall, tour};
use interop_tests::rig::{self, foreign};
use interop_tests::{cu, status};
use syclone::{Buffer, ErrorKind, Matrix, Precision, Queue, Result, blas, cuda, rng};

use crate::{SLOW, cublas_only, fails, queues, two_devices};

/// Whether `1024.5 I` times `I` is exact in `f32`, which in TF32 it is not.
fn product_is_exact(queue: &Queue) -> Result<bool> {
    const N: usize = 16;
    let diagonal = |value| (0..N * N).map(|i| if i % (N + 1) == 0 { value } else { 0f32 }).collect::<Vec<_>>();
    let [a, b] = [1024.5, 1.0].map(|value| Matrix::from_col_major(queue, [N; 2], &diagonal(value)));
    let mut c = Matrix::zeros(queue, [N; 2])?;
    blas::gemm(queue, 1.0, &a?, &b?, 0.0, &mut c)?;
    Ok(c.to_row_major_vec(queue)? == diagonal(1024.5))
}

pub fn no_result_depends_on_the_call_before() {
    let queue = cublas_only(&two_devices().0[0]).build().unwrap();
    let stray = foreign::Stream::create(context_of(queue.device()));
    let meddle = |index: usize| {
        // SAFETY: the handles are the ones lent, and the stream is live in their context.
        cuda::submit(&queue, (), |native, ()| unsafe {
            workload::checked(match index {
                0 => status!(cublasSetPointerMode_v2(native.cublas()?, 1)),
                1 => status!(cublasSetMathMode(native.cublas()?, 3)),
                2 => status!(cublasSetStream_v2(native.cublas()?, stray.raw())),
                _ => status!(cusolverDnSetStream(native.cusolver()?, stray.raw())),
            })
        })
    };
    let call = |index| match index {
        0..4 => meddle(index).unwrap(),
        4 => drop(fails(workload::factor(&queue, 0.5), ErrorKind::NotPositiveDefinite)),
        5 => assert!(product_is_exact(&queue).unwrap()),
        _ => tour(&[&queue]).unwrap(),
    };
    // Every call after every other.
    (0..7 * 7).flat_map(|pair| [pair / 7, pair % 7]).for_each(call);
}

pub fn each_call_has_its_own_queues_settings() {
    let (devices, sim) = two_devices();
    let open =
        |exact| cublas_only(&devices[0]).precision(if exact { Precision::Exact } else { Precision::Tf32 }).build();
    let shared = [false, true].map(|exact| open(exact).unwrap());
    let check = |queue: &Queue, exact: bool| {
        // cuBLAS may use TF32 when allowed to; the simulator always does.
        let found = product_is_exact(queue)?;
        assert!(found == exact || (found && sim.is_none()));
        cuda::submit(queue, (), |native, ()| {
            let handle = native.cublas()?;
            // SAFETY: each call writes one value.
            let (stream, math) = unsafe { (cu!(cublasGetStream_v2(handle, _)), cu!(cublasGetMathMode(handle, _))) };
            // 3 allows TF32, and 16 forbids sums in the output's precision.
            assert_eq!((stream, math), (native.stream() as usize, if exact { 16 } else { 16 | 3 }));
            Ok(())
        })
    };
    std::thread::scope(|scope| {
        for thread in 0..16 {
            let (shared, check, open) = (&shared, &check, &open);
            scope.spawn(move || {
                for exact in (thread..thread + 6).map(|turn| turn % 2 == 0) {
                    check(&open(exact).unwrap(), exact).and(check(&shared[usize::from(!exact)], !exact)).unwrap();
                }
            });
        }
    });
}

pub fn short_lived_threads_and_queues_level_off() {
    let (devices, sim) = two_devices();
    let [shared] = queues(&devices[0]);
    let solve = |queue: &Queue| {
        workload::factor(queue, 3.0).unwrap();
        cuda::submit(queue, (), |native, ()| Ok(native.cusolver()? as usize)).unwrap()
    };
    let on_new_thread = || std::thread::scope(|scope| scope.spawn(|| solve(&shared)).join().unwrap());
    let on_new_queue = || solve(&Queue::new(&devices[0]).unwrap());
    for call in [&on_new_thread as &dyn Fn() -> usize, &on_new_queue] {
        let mut handles = BTreeSet::new();
        let mut after = |calls| {
            handles.extend((0..calls).map(|_| call()));
            (devices[0].memory_usage().unwrap().reserved.unwrap(), sim.map_or(0, |sim| sim.live().len()))
        };
        let (early, late) = (after(200), after(800));
        assert!(
            late.0 <= early.0 + (1 << 20) && late.1 <= early.1 + 16,
            "bytes and objects went from {early:?} to {late:?}"
        );
        assert!(handles.len() <= 8, "{} handles were made", handles.len());
    }
}

pub fn four_queues_share_operands_and_a_plan() {
    let queues = queues::<4>(&two_devices().0[0]);
    let (x, plan) =
        (Buffer::from_slice(&queues[0], &oracle::fresh(0)).unwrap(), workload::plan(queues[0].device()).unwrap());
    let work = |queue| {
        let (mut y, mut spectrum) = (Buffer::zeros(queue, LEN)?, workload::spectrum(queue)?);
        stall(queue, SLOW)?;
        for _ in 0..20 {
            workload::gram(queue, 1.0, &x, 0.0, &mut y)?;
            plan.forward(queue, &y, &mut spectrum)?;
        }
        spectrum.to_vec(queue)
    };
    let results = std::thread::scope(|scope| {
        queues.each_ref().map(|queue| scope.spawn(move || work(queue))).map(|thread| thread.join().unwrap().unwrap())
    });
    let expected = oracle::spectrum(&oracle::gram(1.0, &oracle::fresh(0), 0.0, &[0.0; LEN]));
    assert_close(bytemuck::cast_slice(&results[0]), &expected);
    assert!(results.iter().all(|result| *result == results[0]));
}

pub fn another_devices_objects_are_refused() {
    let (devices, sim) = two_devices();
    let [home, away] = devices.each_ref().map(|device| Queue::new(device).unwrap());
    let (x, mut y) = (Buffer::<f64>::zeros(&home, LEN).unwrap(), Buffer::zeros(&away, LEN).unwrap());
    let (plan, mut spectrum) = (workload::plan(&devices[0]).unwrap(), workload::spectrum(&away).unwrap());
    let (factor, mut engine) = (workload::factor(&home, 3.0).unwrap(), rng::Philox4x32x10::new(&home, 1).unwrap());
    let work_calls =
        || sim.map(|sim| sim.calls().into_iter().filter(|call| !call.0.starts_with("cuCtx")).collect::<Vec<_>>());
    let before = work_calls();
    let outcomes = [
        blas::axpy(&away, 1.0, &x, &mut y),
        x.to_vec(&away).map(drop),
        plan.forward(&away, &y, &mut spectrum),
        factor.solve_in_place(&away, &mut y),
        workload::draw(&away, &mut engine, &mut y),
    ];
    for outcome in outcomes {
        let message = fails(outcome, ErrorKind::WrongDevice).to_string();
        assert!(devices.iter().all(|device| message.contains(&device.to_string())), "{message}");
    }
    assert_eq!(work_calls(), before);
}

/// A buffer of `oracle::fresh(0)`, and one of zeros for each of the queues, all of them warm and idle.
fn source_and_targets<const N: usize>(queues: [&Queue; N]) -> (Buffer<f64>, [Buffer<f64>; N]) {
    let source = Buffer::from_slice(queues[0], &oracle::fresh(0)).unwrap();
    let targets = queues.map(|queue| Buffer::zeros(queue, LEN).unwrap());
    queues.iter().for_each(|queue| queue.wait().unwrap());
    (source, targets)
}

pub fn a_write_waits_for_both_readers() {
    let [first, second, writer] = &queues(&two_devices().0[0]);
    for slow in [first, second] {
        let (mut x, mut copies) = source_and_targets([first, second]);
        let zeros = Buffer::zeros(writer, LEN).unwrap();
        stall(slow, SLOW).unwrap();
        [first, second].iter().zip(&mut copies).for_each(|(queue, copy)| syclone::copy(queue, &x, copy).unwrap());
        syclone::copy(writer, &zeros, &mut x).unwrap();
        assert_eq!(x.to_vec(writer).unwrap(), [0.0; LEN]);
        copies.iter().for_each(|copy| assert_eq!(copy.to_vec(writer).unwrap(), oracle::fresh(0)));
    }
}

/// A queue stops locking and tracking a buffer that it has had to itself.
pub fn another_queue_waits_for_a_buffers_only_user() {
    let [owner, other] = &queues(&two_devices().0[0]);
    for other_writes in [false, true] {
        let (mut x, mut y) = (Buffer::from_slice(owner, &[1.0; LEN]).unwrap(), Buffer::zeros(owner, LEN).unwrap());
        (0..3).for_each(|_| blas::axpy(owner, 1.0, &x, &mut y).unwrap());
        owner.wait().unwrap();
        stall(owner, SLOW).unwrap();
        blas::axpy(owner, 1.0, &x, &mut y).unwrap();
        if other_writes {
            syclone::fill(other, 100.0, &mut x).unwrap();
        }
        assert_eq!(y.to_vec(other).unwrap(), [4.0; LEN]);
    }
}

/// A new buffer's first reader writes its zeros, which must not make other readers wait for that reader's host task.
pub fn a_held_up_reader_of_zeros_holds_up_no_other() {
    let ([device, second_device], _) = two_devices();
    let [owner, held_up, other] = &queues(&device);
    for (first_reader, target) in [(held_up, &device), (owner, &device), (held_up, &second_device)] {
        let mut y = Buffer::from_slice(&Queue::new(target).unwrap(), &[1.0; LEN]).unwrap();
        // Loading a kernel may wait for the whole device.
        syclone::copy(owner, Buffer::<f64>::zeros(owner, LEN).unwrap(), &mut y).unwrap();
        let x = Buffer::<f64>::zeros(owner, LEN).unwrap();
        let (release, released) = std::sync::mpsc::channel();
        let task = move |()| released.recv_timeout(SLOW * 100).map_err(syclone::Error::external);
        first_reader.host_task((), task).unwrap();
        syclone::copy(first_reader, &x, &mut y).unwrap();
        assert_eq!(x.to_vec(other).unwrap(), [0.0; LEN]);
        release.send(()).expect("the second reader waited for the task");
        first_reader.wait().unwrap();
    }
}

pub fn a_dropped_buffer_outlives_its_uses() {
    let [owner, reader] = &queues(&two_devices().0[0]);
    let (x, [mut first, mut copy]) = source_and_targets([owner, reader]);
    stall(reader, SLOW).unwrap();
    syclone::copy(reader, &x, &mut copy).unwrap();
    syclone::copy(owner, &x, &mut first).unwrap();
    drop(x);
    let _reused = [(); 8].map(|()| Buffer::<f64>::zeros(owner, LEN).unwrap());
    owner.wait().unwrap();
    assert_eq!(copy.to_vec(reader).unwrap(), oracle::fresh(0));
}

pub fn an_upload_takes_the_original_bytes() {
    const WORDS: u32 = 16 << 20;
    let [queue] = queues(&two_devices().0[0]);
    let mut source: Vec<u32> = (0..WORDS).collect();
    let mut buffer = Buffer::zeros(&queue, source.len()).unwrap();
    stall(&queue, SLOW).unwrap();
    buffer.copy_from_slice(&queue, &source).unwrap();
    source.fill(0);
    drop(std::hint::black_box(source));
    assert!(buffer.to_vec(&queue).unwrap().into_iter().eq(0..WORDS));
}

pub fn a_copy_across_devices_waits_for_its_producer() {
    let sim = rig::simulate(Config { peers: false, ..Config::with_devices(2) });
    let gpus = gpus().unwrap();
    let far = gpus.get(1).cloned().unwrap_or_else(|| gpus[0].with_private_context().unwrap());
    let ([producer, near], [far]) = (&queues(&gpus[0]), &queues(&far));
    for copier in [producer, near, far] {
        let (x, [mut made, mut copy]) = source_and_targets([producer, far]);
        stall(producer, SLOW).unwrap();
        blas::axpy(producer, 1.0, &x, &mut made).unwrap();
        syclone::copy(copier, &made, &mut copy).unwrap();
        drop(made);
        assert_eq!(copy.to_vec(far).unwrap(), oracle::fresh(0));
    }
    sim.inspect(|sim| assert_eq!(sim.calls().get("cuCtxEnablePeerAccess"), None));
}

pub fn a_borrowed_stream_keeps_order_and_survives() {
    let device = &two_devices().0[0];
    let ([own], stream) = (queues(device), Arc::new(foreign::Stream::create(context_of(device))));
    let (x, [mut y]) = source_and_targets([&own]);
    let _scope = cuda::ScopedNativeContext::new(device).unwrap();
    // SAFETY: the stream lives until its owner drops, and `y` until the end. Other code uses `y` in stream order.
    unsafe {
        let borrowed = cuda::borrow_stream(device, stream.raw() as _, stream.clone()).unwrap();
        blas::axpy(&borrowed, 1.0, &x, &mut y).unwrap();
        let address = cuda::submit(&borrowed, y.write(), |_, y| Ok(y.as_mut_ptr() as usize)).unwrap();
        foreign::stall(stream.raw(), SLOW);
        cu!(cuMemsetD8Async(address, 0, 8, stream.raw()));
        blas::axpy(&borrowed, 1.0, &x, &mut y).unwrap();
        drop(borrowed);
        let mut expected = oracle::fresh(0).map(|value| 2.0 * value);
        expected[0] /= 2.0;
        assert_eq!(y.to_vec(&own).unwrap(), expected);
        cu!(cuStreamSynchronize(stream.raw()));
    }
}
