//! The threads that run a program in turn. Each knows what its context stack must be, and checks it after every step.

use std::sync::Mutex;
use std::sync::mpsc::channel;

use cuda_sim::Control;
use interop_tests::rig::foreign;
use interop_tests::rig::workload::context_of;
use syclone::cuda::ScopedNativeContext;
use syclone::{Backend, Device};

use crate::program::{Action, Program, Step, THREADS};
use crate::world::{World, with_fault};

struct Caller<'a> {
    devices: &'a [Device],
    /// A context that the product knows nothing of.
    foreign: &'a foreign::Context,
    sim: Option<&'static dyn Control>,
    stack: Vec<usize>,
    /// Each open scope or foreign push, and the depth of the stack once it has ended.
    frames: Vec<(Option<ScopedNativeContext<'a>>, usize)>,
}

impl Caller<'_> {
    fn check(&mut self) {
        let found = foreign::stack();
        // The design's one exception: device 0's primary context stays current on a thread that had none.
        if self.stack.is_empty() && !found.is_empty() {
            self.stack.push(context_of(&self.devices[0]));
        }
        assert_eq!(found, self.stack, "the caller's context stack changed");
    }

    fn push(&mut self, context: usize) {
        // With one context twice on top, nobody could tell a closure that replaces it from one that pushes another.
        if self.stack.last() != Some(&context) {
            // SAFETY: the devices and the foreign context outlive this thread.
            unsafe { interop_tests::cu!(cuCtxPushCurrent_v2(context)) };
            self.frames.push((None, self.stack.len()));
            self.stack.push(context);
        }
    }

    fn enter(&mut self, step: &Step) {
        let device = &self.devices[step.device];
        let Some(scope) = with_fault(self.sim, step, || ScopedNativeContext::new(device)) else { return };
        let stays = self.stack.is_empty() && step.device == 0;
        let depth = self.stack.len() + usize::from(stays);
        if self.stack.last() != Some(&(scope.raw() as usize)) {
            self.stack.push(scope.raw() as usize);
        }
        self.frames.push((Some(scope), depth));
    }

    fn leave(&mut self) {
        let Some((scope, depth)) = self.frames.pop() else { return };
        if scope.is_none() {
            foreign::pop();
        }
        self.stack.truncate(depth);
    }

    fn step(&mut self, step: &Step, world: &Mutex<World>) {
        let is_cuda = |device: usize| self.devices[device].backend() == Backend::Cuda;
        match step.action {
            Action::PushContext { foreign: false } if is_cuda(step.other_device) => {
                self.push(context_of(&self.devices[step.other_device]));
            }
            Action::PushContext { .. } => self.push(self.foreign.raw()),
            Action::SetContext if self.frames.last().is_none_or(|frame| frame.0.is_none()) => {
                self.foreign.set();
                self.stack.pop();
                self.stack.push(self.foreign.raw());
            }
            Action::EnterScope if is_cuda(step.device) => self.enter(step),
            Action::SetContext | Action::EnterScope => {}
            Action::Leave => self.leave(),
            _ => world.lock().unwrap().step(step),
        }
        self.check();
    }
}

/// Runs a program, checks every buffer, and drops everything. Panics on any difference from the oracle.
pub fn run(program: &Program, devices: Vec<Device>, foreign: &foreign::Context, sim: Option<&'static dyn Control>) {
    let world = Mutex::new(World::new(&devices, foreign.raw(), sim));
    std::thread::scope(|threads| {
        let start = |_| {
            let ((send_step, steps), (send_done, done)) = (channel(), channel());
            let (world, devices) = (&world, &devices[..]);
            threads.spawn(move || {
                let mut caller = Caller { devices, foreign, sim, stack: Vec::new(), frames: Vec::new() };
                for step in steps {
                    caller.step(&step, world);
                    send_done.send(()).unwrap();
                }
                while !caller.frames.is_empty() {
                    caller.leave();
                    caller.check();
                }
            });
            (send_step, done)
        };
        let callers: [_; THREADS] = std::array::from_fn(start);
        for step in &program.steps {
            let [device, other_device] =
                [step.device, step.other_device].map(|d| (d + program.first_device) % devices.len());
            let (send_step, done) = &callers[step.thread];
            send_step.send(Step { device, other_device, ..*step }).unwrap();
            if done.recv().is_err() {
                break;
            }
        }
    });
    drop(devices);
    world.into_inner().unwrap().finish(program.schedule);
}
