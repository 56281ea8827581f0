//! The product's objects, beside the values that the oracle says they hold.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::time::Duration;

use cuda_sim::Control;
use interop_tests::rig::foreign;
use interop_tests::rig::oracle::{self, LEN, Values, assert_close, damping};
use interop_tests::rig::workload::{self, checked, context_of};
use interop_tests::status;
use syclone::{Backend, Buffer, Device, Error, ErrorKind, Event, Graph, MemoryKind, Queue, Result};
use syclone::{Priority, WaitMode, blas, cuda, fft, rng};

use crate::program::{Action, BUFFERS, Conduct, Memory, Object, QUEUES, Step, Stream};

const SEED: u32 = 777;

/// Runs `body` under the step's fault. Only that fault may make it fail, and then the result is `None`.
pub fn with_fault<R>(sim: Option<&dyn Control>, step: &Step, body: impl FnOnce() -> Result<R>) -> Option<R> {
    if let Some((sim, (skip, fault))) = sim.zip(step.fault) {
        sim.fail_call(skip, fault);
    }
    match (body(), sim.and_then(Control::disarm)) {
        (Err(error), None) => panic!("{:?} failed: {error:?}", step.action),
        (outcome, _) => outcome.ok(),
    }
}

/// Checks that a call failed in the way that it should. Any other error is passed on.
fn refused<R>(outcome: Result<R>, kind: ErrorKind) -> Result<()> {
    match outcome {
        Ok(_) => panic!("a call that should give {kind:?} succeeded"),
        Err(error) if error.kind() == kind => Ok(()),
        Err(error) => Err(error),
    }
}

/// A buffer, and the index of its values, which a graph may go on changing after the buffer has dropped.
struct Tracked {
    buffer: Buffer<f64>,
    id: usize,
}

/// One device's objects.
#[derive(Default)]
struct Station {
    queues: [Option<Queue>; QUEUES],
    buffers: [Option<Tracked>; BUFFERS],
    event: Option<Event>,
    plan: Option<fft::Plan<f64>>,
    /// With the number of draws so far.
    engine: Option<(rng::Philox4x32x10, usize)>,
    /// With the ids of its `x` and `y`.
    graph: Option<(Graph, usize, usize)>,
}

pub struct World {
    devices: Vec<Device>,
    stations: Vec<Station>,
    values: Vec<Values>,
    /// Streams that queues have borrowed.
    lent: Vec<Arc<foreign::Stream>>,
    foreign_context: usize,
    sim: Option<&'static dyn Control>,
}

impl World {
    pub fn new(devices: &[Device], foreign_context: usize, sim: Option<&'static dyn Control>) -> Self {
        let stations = devices.iter().map(|_| Station::default()).collect();
        Self { devices: devices.into(), stations, values: Vec::new(), lent: Vec::new(), foreign_context, sim }
    }

    fn queue(&mut self, device: usize, slot: usize) -> Result<Queue> {
        let slot = &mut self.stations[device].queues[slot];
        let queue = slot.take().map_or_else(|| Queue::new(&self.devices[device]), Ok)?;
        Ok(slot.insert(queue).clone())
    }

    fn allocate(&mut self, queue: &Queue, kind: MemoryKind) -> Result<Tracked> {
        let id = self.values.len();
        self.values.push(oracle::fresh(id as u64));
        Ok(Tracked { buffer: Buffer::from_slice_in(queue, &self.values[id], kind)?, id })
    }

    /// Takes a buffer out of its slot, or makes one.
    fn take(&mut self, device: usize, slot: usize) -> Result<Tracked> {
        if let Some(tracked) = self.stations[device].buffers[slot].take() {
            return Ok(tracked);
        }
        let queue = self.queue(device, slot % QUEUES)?;
        self.allocate(&queue, MemoryKind::Device)
    }

    pub fn step(&mut self, step: &Step) {
        if let (Action::OpenQueue(Stream::Borrowed), Backend::Cuda) = (step.action, self.devices[step.device].backend())
        {
            self.lent.push(Arc::new(foreign::Stream::create(context_of(&self.devices[step.device]))));
        }
        if with_fault(self.sim, step, || self.act(step)).is_none() {
            // What the failed step was writing is now unknown. All that it only read must still be right.
            let station = &mut self.stations[step.device];
            station.engine = None;
            // If the fault came before the factorisation's own failure was seen, the next wait returns that.
            if let (Action::SolveIndefinite, Some(queue)) = (step.action, &station.queues[step.queues[0]]) {
                queue.wait().unwrap_or_else(|error| assert_eq!(error.kind(), ErrorKind::NotPositiveDefinite));
            }
            if let Some((_, _, y)) = station.graph.take() {
                station.buffers.iter_mut().for_each(|slot| _ = slot.take_if(|tracked| tracked.id == y));
            }
        }
    }

    fn act(&mut self, step: &Step) -> Result<()> {
        let &Step { device, other_device, queues: [slot, _], .. } = step;
        let station = &mut self.stations[device];
        match step.action {
            Action::Drop(Object::Buffer) => station.buffers[step.y] = None,
            Action::Drop(Object::Queue) => station.queues[slot] = None,
            Action::Drop(Object::Event) => station.event = None,
            Action::Drop(Object::Plan) => station.plan = None,
            Action::Drop(Object::Engine) => station.engine = None,
            Action::Drop(Object::Graph) => station.graph = None,
            Action::Drop(Object::Everything) => *station = Station::default(),
            Action::Trim => self.devices[device].trim_memory()?,
            Action::EnablePeer => match cuda::enable_peer_access(&self.devices[device], &self.devices[other_device]) {
                Err(error) if matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::WrongDevice) => {}
                outcome => outcome?,
            },
            Action::OpenQueue(Stream::Borrowed) if self.devices[device].backend() == Backend::Cuda => {
                let stream = self.lent.last().unwrap().clone();
                // SAFETY: the stream lives until its owner drops.
                station.queues[slot] =
                    Some(unsafe { cuda::borrow_stream(&self.devices[device], stream.raw() as _, stream) }?);
            }
            Action::OpenQueue(Stream::PerThread) if self.devices[device].backend() == Backend::Cuda => {
                // SAFETY: this handle always names a live stream.
                station.queues[slot] = Some(unsafe { cuda::borrow_stream(&self.devices[device], 2 as _, ()) }?);
            }
            Action::OpenQueue(Stream::Tuned) => {
                let settings =
                    Queue::builder(&self.devices[device]).priority(Priority::High).wait_mode(WaitMode::Sleep);
                station.queues[slot] = Some(settings.build()?);
            }
            Action::OpenQueue(_) => station.queues[slot] = Some(Queue::new(&self.devices[device])?),
            _ => return self.act_on_queue(step),
        }
        Ok(())
    }

    fn act_on_queue(&mut self, step: &Step) -> Result<()> {
        let &Step { device, other_device, .. } = step;
        let queue = &self.queue(device, step.queues[0])?;
        // A real GPU finishes such small work before the next step, unless it is held up.
        if self.sim.is_none() && step.x == 0 && queue.device().backend() == Backend::Cuda {
            workload::stall(queue, Duration::from_micros(500))?;
        }
        match step.action {
            Action::Allocate(memory) => {
                let kind = match memory {
                    Memory::Device => MemoryKind::Device,
                    Memory::Plain => MemoryKind::Plain,
                    Memory::Pinned => MemoryKind::Pinned,
                    Memory::Managed => MemoryKind::Managed,
                };
                self.stations[device].buffers[step.y] = Some(self.allocate(queue, kind)?);
            }
            Action::RecordEvent => self.stations[device].event = Some(queue.record()?),
            Action::WaitForEvent => {
                self.stations[other_device].event.iter().try_for_each(|event| queue.wait_for(event))?
            }
            Action::WaitOnHost => self.stations[device].event.as_ref().map_or_else(|| queue.wait(), Event::wait)?,
            Action::Await => {
                let event = queue.record()?;
                pollster::block_on(event.clone())?;
                assert!(event.is_complete()?, "a future was ready before its event");
            }
            Action::SolveIndefinite => refused(workload::factor(queue, 0.5), ErrorKind::NotPositiveDefinite)?,
            Action::LaunchGraph => {
                if let Some((graph, x, y)) = &self.stations[device].graph {
                    graph.launch(queue)?;
                    self.values[*y] = oracle::solve(4.0, &oracle::axpy(0.5, &self.values[*x], &self.values[*y]));
                }
            }
            _ => {
                let crosses = matches!(step.action, Action::CopyAcross | Action::WrongDevice);
                // A copy may run on the queue of either end.
                let homes = match (crosses, step.queues[1] % 2) {
                    (false, _) => [device, device],
                    (true, 0) => [other_device, device],
                    (true, _) => [device, other_device],
                };
                let x = self.take(homes[0], step.x)?;
                let y = self.take(homes[1], step.y).and_then(|y| self.compute(step, queue, &x, y));
                self.stations[homes[0]].buffers[step.x] = Some(x);
                self.stations[homes[1]].buffers[step.y] = Some(y?);
            }
        }
        Ok(())
    }

    /// Reads `x` and may write `y`, in the product and in the oracle.
    fn compute(&mut self, step: &Step, queue: &Queue, x: &Tracked, mut tracked: Tracked) -> Result<Tracked> {
        let (ids, xs, ys) = ([x.id, tracked.id], self.values[x.id], self.values[tracked.id]);
        let (x, y, alpha) = (&x.buffer, &mut tracked.buffer, damping(&xs) / 2.0);
        self.values[ids[1]] = match step.action {
            Action::Check => {
                assert_close(&x.to_vec(queue)?, &xs);
                ys
            }
            Action::Dot => {
                assert_close(&[blas::dot(queue, x, &*y)?], &[oracle::dot(&xs, &ys)]);
                ys
            }
            Action::Upload => {
                let mut source = oracle::fresh(ids[1] as u64 + 1000);
                y.copy_from_slice(queue, &source)?;
                std::mem::replace(std::hint::black_box(&mut source), [f64::NAN; LEN])
            }
            Action::WrongDevice if x.device() != y.device() => {
                refused(blas::axpy(queue, alpha, x, y), ErrorKind::WrongDevice).map(|()| ys)?
            }
            Action::Axpy | Action::WrongDevice => {
                blas::axpy(queue, alpha, x, y).map(|()| oracle::axpy(alpha, &xs, &ys))?
            }
            Action::Gemm => {
                workload::gram(queue, alpha * alpha, x, 0.5, y).map(|()| oracle::gram(alpha * alpha, &xs, 0.5, &ys))?
            }
            Action::Fft => self.transform(step, queue, (x, &xs), y).map(|()| xs)?,
            Action::Solve => {
                let other = self.queue(step.device, step.queues[1])?;
                workload::factor(&other, 3.0)?.solve_in_place(queue, y).map(|()| oracle::solve(3.0, &ys))?
            }
            Action::Random => {
                let slot = &mut self.stations[step.device].engine;
                let engine =
                    slot.take().map_or_else(|| rng::Philox4x32x10::new(queue, SEED.into()).map(|new| (new, 0)), Ok)?;
                let (engine, draws) = slot.insert(engine);
                workload::draw(queue, engine, y)?;
                *draws += 1;
                oracle::philox(SEED, *draws - 1)
            }
            Action::RecordGraph => {
                let factor = workload::factor(queue, 4.0)?;
                let graph = Graph::record(queue, |queue| {
                    blas::axpy(queue, 0.5, x, y).and_then(|()| factor.solve_in_place(queue, y))
                })?;
                self.stations[step.device].graph = Some((graph, ids[0], ids[1]));
                ys
            }
            Action::HostTask => {
                let mut pinned = Buffer::<f64>::zeros_in(queue, LEN, MemoryKind::Pinned)?;
                syclone::copy(&self.queue(step.device, step.queues[1])?, x, &mut pinned)?;
                queue.host_task(pinned.write(), |values| {
                    values.reverse();
                    Ok(())
                })?;
                syclone::copy(&self.queue(step.device, step.queues[1])?, &pinned, y)?;
                std::array::from_fn(|i| xs[LEN - 1 - i])
            }
            Action::Crowd => self.crowd(step, (x, &xs)).map(|()| ys)?,
            Action::Native(conduct) if queue.device().backend() == Backend::Cuda => {
                self.native_copy(conduct, queue, x, y).map(|()| xs)?
            }
            _ => syclone::copy(queue, x, y).map(|()| xs)?,
        };
        Ok(tracked)
    }

    fn transform(&mut self, step: &Step, queue: &Queue, x: (&Buffer<f64>, &Values), y: &mut Buffer<f64>) -> Result<()> {
        let other = &self.queue(step.device, step.queues[1])?;
        let slot = &mut self.stations[step.device].plan;
        let plan = slot.take().map_or_else(|| workload::plan(queue.device()), Ok)?;
        let (plan, mut spectrum) = (slot.insert(plan), workload::spectrum(queue)?);
        plan.forward(other, x.0, &mut spectrum)?;
        plan.backward(queue, &spectrum, y)?;
        // Reading it back would hide a spectrum that is freed too early, so that is not always done.
        if step.y == 0 {
            assert_close(bytemuck::cast_slice(&spectrum.to_vec(other)?), &oracle::spectrum(x.1));
        }
        Ok(())
    }

    /// Four threads on the device's three queues.
    fn crowd(&mut self, step: &Step, (x, xs): (&Buffer<f64>, &Values)) -> Result<()> {
        let queues = (0..=QUEUES).map(|slot| self.queue(step.device, slot % QUEUES)).collect::<Result<Vec<_>>>()?;
        let work = |index: usize| {
            let (queue, start) = (&queues[index], oracle::fresh(index as u64));
            let mut y = Buffer::from_slice(queue, &start)?;
            blas::axpy(&queues[(index + 1) % QUEUES], 1.0, x, &mut y)?;
            y.to_vec(queue).map(|found| assert_close(&found, &oracle::axpy(1.0, xs, &start)))
        };
        std::thread::scope(|scope| {
            let threads: Vec<_> = (0..queues.len()).map(|index| scope.spawn(move || work(index))).collect();
            threads.into_iter().try_for_each(|thread| thread.join().unwrap())
        })
    }

    /// However the command ends, its copy has been enqueued and must be tracked.
    fn native_copy(&self, conduct: Conduct, queue: &Queue, x: &Buffer<f64>, y: &mut Buffer<f64>) -> Result<()> {
        const OURS: ErrorKind = ErrorKind::NoConvergence;
        let submit = || {
            // SAFETY: the pointers, the stream and the handle are the ones lent, and the foreign context is live.
            cuda::submit(queue, (x.read(), y.write()), |native, (x, y)| unsafe {
                checked(status!(cuMemcpyAsync(y.as_mut_ptr(), x.as_ptr(), size_of::<Values>(), native.stream())))?;
                match conduct {
                    Conduct::Succeeds => Ok(()),
                    Conduct::Fails => Err(Error::new(OURS, "on purpose")),
                    Conduct::Panics => resume_unwind(Box::new(conduct)),
                    Conduct::Nests => {
                        let _scopes = [&self.devices[0], &self.devices[1]].map(cuda::ScopedNativeContext::new);
                        refused(queue.wait(), ErrorKind::InvalidState)
                    }
                    Conduct::SwitchesContext => checked(status!(cuCtxSetCurrent(self.foreign_context))),
                    Conduct::MeddlesWithHandle => {
                        let handle = native.cublas()?;
                        checked(status!(cublasSetPointerMode_v2(handle, 1)))?;
                        checked(status!(cublasSetStream_v2(handle, 0)))
                    }
                }
            })
        };
        match catch_unwind(AssertUnwindSafe(submit)) {
            Err(panic) if panic.is::<Conduct>() => Ok(()),
            Err(panic) => resume_unwind(panic),
            Ok(outcome) if conduct == Conduct::Fails => refused(outcome, OURS),
            Ok(outcome) => outcome,
        }
    }

    /// Checks every buffer, then drops everything in an order that `seed` picks.
    pub fn finish(self, seed: u64) {
        let mut objects: Vec<Box<dyn Any>> = Vec::new();
        for (device, Station { queues, buffers, event, plan, engine, graph }) in self.devices.iter().zip(self.stations)
        {
            for Tracked { buffer, id } in buffers.into_iter().flatten() {
                assert_close(&buffer.to_vec(&Queue::new(device).unwrap()).unwrap(), &self.values[id]);
                objects.push(Box::new(buffer));
            }
            objects.extend(queues.map(|queue| Box::new(queue) as _));
            objects.extend([Box::new(event) as Box<dyn Any>, Box::new(plan), Box::new(engine), Box::new(graph)]);
        }
        objects.extend(self.devices.into_iter().map(|device| Box::new(device) as _));
        drop(self.lent);
        while !objects.is_empty() {
            objects.swap_remove((seed as usize * 7919) % objects.len());
        }
    }
}
