//! Graphs.

use interop_tests::rig::oracle::{self, LEN, assert_close};
use interop_tests::rig::workload::{self, tour};
use syclone::{Buffer, ErrorKind, Graph, MemoryKind, blas, rng};

use crate::{cublas_only, fails, queues, two_devices};

pub fn cold_recordings_leave_nothing_behind() {
    let ([device, _], sim) = two_devices();
    let after = |rounds| {
        for round in 0..rounds {
            let queue = cublas_only(&device).build().unwrap();
            let (x, mut y) =
                (Buffer::from_slice(&queue, &oracle::fresh(round)).unwrap(), Buffer::zeros(&queue, LEN).unwrap());
            let graph = Graph::record(&queue, |queue| workload::gram(queue, 1.0, &x, 1.0, &mut y)).unwrap();
            graph.launch(&queue).and(graph.launch(&queue)).unwrap();
            drop(graph);
            assert_close(&y.to_vec(&queue).unwrap(), &oracle::gram(2.0, &oracle::fresh(round), 0.0, &[0.0; LEN]));
        }
        device.trim_memory().unwrap();
        (device.memory_usage().unwrap().reserved.unwrap(), sim.map_or(0, |sim| sim.calls()["cublasCreate_v2"]))
    };
    let (early, late) = (after(100), after(400));
    assert!(late.0 <= early.0 && late.1 <= early.1 + 50, "bytes and handles went from {early:?} to {late:?}");
    tour(&[&queues::<1>(&device)[0]]).unwrap();
}

pub fn each_domain_replays_or_is_refused() {
    let [queue, other] = queues(&two_devices().0[0]);
    let [mut x, mut y, mut z, mut w] = [(); 4].map(|()| Buffer::<f64>::zeros(&queue, LEN).unwrap());
    let (mut philox, mut curand) =
        (rng::Philox4x32x10::new(&queue, 5).unwrap(), rng::curand::Xorwow::new(&queue, 5).unwrap());
    let (factor, plan) = (workload::factor(&other, 3.0).unwrap(), workload::plan(queue.device()).unwrap());
    let (spare_plan, mut curand_recorded) = (workload::plan(queue.device()).unwrap(), false);
    let record = |recording: &_| {
        workload::draw(recording, &mut philox, &mut x)?;
        fails(blas::dot(recording, &x, &x), ErrorKind::InvalidState);
        workload::gram(recording, 1.0, &x, 0.0, &mut y)?;
        fails(workload::factor(recording, 3.0), ErrorKind::InvalidState);
        factor.solve_in_place(recording, &mut y)?;
        fails(y.to_vec(recording), ErrorKind::InvalidState);
        fails(blas::axpy(&queue, 1.0, &x, &mut y), ErrorKind::InvalidState);
        fails(workload::plan(queue.device()), ErrorKind::InvalidState);
        // Other queues carry on meanwhile, and what would wait for the whole device is destroyed later.
        workload::factor(&other, 3.0)?;
        drop((spare_plan, Buffer::<f64>::zeros_in(&other, LEN, MemoryKind::Pinned)?));
        let mut spectrum = workload::spectrum(recording)?;
        plan.forward(recording, &y, &mut spectrum)?;
        plan.backward(recording, &spectrum, &mut z)?;
        curand_recorded = rng::generate(recording, &mut curand, rng::Uniform::new(0.0, 1.0)?, &mut w).is_ok();
        Ok(())
    };
    let graph = Graph::record(&queue, record).unwrap();
    drop((philox, curand, factor, plan, x, y));
    let mut drawn = Vec::new();
    for (launch, queue) in [&queue, &other, &queue].into_iter().enumerate() {
        graph.launch(queue).unwrap();
        let expected = oracle::solve(3.0, &oracle::gram(1.0, &oracle::philox(5, launch), 0.0, &[0.0; LEN]));
        assert_close(&z.to_vec(queue).unwrap(), &expected);
        let numbers = w.to_vec(queue).unwrap();
        assert!(if curand_recorded { !drawn.contains(&numbers) } else { numbers == [0.0; LEN] });
        drawn.push(numbers);
    }
}
