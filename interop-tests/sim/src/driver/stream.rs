//! Streams, events and host functions.

use std::time::Instant;

use crate::abi::*;
use crate::machine::{Machine, Sim};
use crate::memory::Engine;
use crate::order::{Clock, Point};
use crate::schedule::{Work, run_until};

const PER_THREAD_STREAM: Handle = 2;
const EVENT_DISABLE_TIMING: u32 = 2;

struct Stream {
    flags: u32,
    priority: i32,
}

/// A point on a stream, and all that it follows.
#[derive(Clone)]
struct Mark {
    point: Point,
    clock: Clock,
    time: Instant,
}

struct Event {
    flags: u32,
    mark: Option<Mark>,
}

impl Machine {
    /// Resolves a stream argument, which must belong to the current context. The legacy stream does not synchronise
    /// with others here, so code that relies on that is reported.
    pub fn stream(&mut self, stream: Handle) -> Result<Handle> {
        if stream > PER_THREAD_STREAM {
            return self.object::<Stream>(stream).map(|_| stream);
        }
        let key = (self.current()?, if stream == PER_THREAD_STREAM { self.thread() } else { 0 });
        if !self.schedule.implicit.contains_key(&key) {
            let handle = self.new_handle();
            self.schedule.open(handle, key.0);
            self.schedule.implicit.insert(key, handle);
        }
        Ok(self.schedule.implicit[&key])
    }

    /// Resolves a stream for a call that a graph could hold, but that the simulator's graphs cannot.
    pub fn uncaptured_stream(&mut self, stream: Handle) -> Result<Handle> {
        let stream = self.stream(stream)?;
        if self.schedule.lane(stream).capture.is_some() {
            self.violation("called on a stream that is being captured");
        }
        Ok(stream)
    }

    fn mark(&mut self, stream: Handle) -> Mark {
        Mark {
            point: self.schedule.tail(stream),
            clock: self.schedule.lane(stream).clock.clone(),
            time: Instant::now(),
        }
    }

    /// The end of a stream, for the host to wait on. That breaks a capture.
    fn end_of(&mut self, stream: Handle) -> Result<(Handle, Mark)> {
        let stream = self.stream(stream)?;
        if let Some(capture) = &mut self.schedule.lane(stream).capture {
            capture.invalidated = true;
            return Err(STREAM_CAPTURE_UNSUPPORTED);
        }
        Ok((self.schedule.lane(stream).context, self.mark(stream)))
    }

    fn query(&mut self, context: Handle, mark: &Mark) -> Result {
        self.healthy(context)?;
        require(self.poll(mark.point), NOT_READY)?;
        self.schedule.host.join(&mark.clock);
        Ok(())
    }

    fn create_stream(&mut self, out: &Host<Handle>, flags: u32, priority: i32) -> Result {
        let (stream, context) = (self.create(Stream { flags, priority: priority.clamp(-5, 0) })?, self.current()?);
        self.schedule.open(stream, context);
        out.set(stream)
    }

    fn recorded(&mut self, event: Handle) -> (Handle, Option<Mark>) {
        let (context, event) = self.any_object::<Event>(event);
        (context, event.mark.clone())
    }
}

fn wait(sim: &mut Sim, context: Handle, mark: &Mark) -> Result {
    run_until(sim, mark.point);
    sim.schedule.host.join(&mark.clock);
    sim.healthy(context)
}

pub fn synchronize(sim: &mut Sim, stream: Handle) -> Result {
    let (context, mark) = sim.end_of(stream)?;
    wait(sim, context, &mark)
}

exports! {
    fn cuStreamCreate(sim, stream: Host<Handle>, flags: u32) {
        sim.create_stream(&stream, flags, 0)
    }

    fn cuStreamCreateWithPriority(sim, stream: Host<Handle>, flags: u32, priority: i32) {
        sim.create_stream(&stream, flags, priority)
    }

    fn cuStreamDestroy_v2(sim, stream: Handle) {
        sim.destroy::<Stream>(stream).map(drop)
    }

    fn cuStreamGetCtx(sim, stream: Handle, context: Host<Handle>) {
        context.set(if stream > PER_THREAD_STREAM { sim.any_object::<Stream>(stream).0 } else { sim.top()? })
    }

    fn cuStreamGetFlags(sim, stream: Handle, flags: Host<u32>) {
        flags.set(if stream > PER_THREAD_STREAM { sim.any_object::<Stream>(stream).1.flags } else { 0 })
    }

    fn cuStreamGetPriority(sim, stream: Handle, priority: Host<i32>) {
        priority.set(if stream > PER_THREAD_STREAM { sim.any_object::<Stream>(stream).1.priority } else { 0 })
    }

    fn cuStreamSynchronize(sim, stream: Handle) {
        synchronize(sim, stream)
    }

    fn cuStreamQuery(sim, stream: Handle) {
        let (context, mark) = sim.end_of(stream)?;
        sim.query(context, &mark)
    }

    fn cuStreamWaitEvent(sim, stream: Handle, event: Handle, _flags: u32) {
        let stream = sim.uncaptured_stream(stream)?;
        let Some(mark) = sim.recorded(event).1 else { return Ok(()) };
        sim.schedule.lane(stream).clock.join(&mark.clock);
        sim.enqueue(stream, Engine::Copy, Vec::new(), Work::Wait(mark.point))
    }

    fn cuLaunchHostFunc(sim, stream: Handle, function: Option<unsafe extern "C" fn(Address)>, data: Address) {
        let stream = sim.stream(stream)?;
        let before = sim.schedule.lane(stream).clock.clone();
        sim.enqueue(stream, Engine::Copy, Vec::new(), Work::Host(function.ok_or(INVALID_VALUE)?, data, before))
    }

    fn cuEventCreate(sim, event: Host<Handle>, flags: u32) {
        event.set(sim.create(Event { flags, mark: None })?)
    }

    fn cuEventDestroy_v2(sim, event: Handle) {
        sim.destroy::<Event>(event).map(drop)
    }

    fn cuEventRecord(sim, event: Handle, stream: Handle) {
        let stream = sim.uncaptured_stream(stream)?;
        sim.object::<Event>(event)?.mark = Some(sim.mark(stream));
        Ok(())
    }

    fn cuEventQuery(sim, event: Handle) {
        let (context, mark) = sim.recorded(event);
        mark.map_or(Ok(()), |mark| sim.query(context, &mark))
    }

    fn cuEventSynchronize(sim, event: Handle) {
        let (context, mark) = sim.recorded(event);
        mark.map_or(Ok(()), |mark| wait(sim, context, &mark))
    }

    fn cuEventElapsedTime | cuEventElapsedTime_v2(sim, milliseconds: Host<f32>, start: Handle, end: Handle) {
        let mut time = |event| {
            require(sim.any_object::<Event>(event).1.flags & EVENT_DISABLE_TIMING == 0, INVALID_HANDLE)?;
            let mark = sim.recorded(event).1.ok_or(INVALID_HANDLE)?;
            require(sim.schedule.reached(mark.point), NOT_READY).map(|()| mark.time)
        };
        let (start, end) = (time(start)?, time(end)?);
        milliseconds.set(((end - start).as_secs_f32() - (start - end).as_secs_f32()) * 1e3)
    }
}
