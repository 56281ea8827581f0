//! Command queues and events.

use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use ocl_core::ffi::*;
use parking_lot::Mutex;

use super::handle::failure;
use super::{Context, Handle, call, ours, query};
use crate::backend;
use crate::error::{Error, OrReport, Result, ensure, error};
use crate::op::Outcome;

/// A host call that waits for `reached`, and behind which the queue waits at the gate.
struct Notice {
    reached: Event,
    call: extern "C" fn(*mut c_void),
    token: usize,
    _gate: Gate,
}

/// A user event that completes on drop, so that no failure leaves a queue waiting for it.
struct Gate(Event);

impl Drop for Gate {
    fn drop(&mut self) {
        // SAFETY: this is a live user event, and nothing else sets its status.
        unsafe { call!(clSetUserEventStatus(self.0.raw(), CL_COMPLETE)) }.or_report();
    }
}

pub(crate) struct Stream {
    queue: Handle,
    pub context: Arc<Context>,
    is_borrowed: bool,
    /// Feeds a thread that ends with this stream. The driver's own callbacks must not block.
    notices: Mutex<Option<mpsc::Sender<Notice>>>,
}

impl Stream {
    pub(super) fn new(context: Arc<Context>) -> Result<Self> {
        // SAFETY: the context and its device are live, and the new queue's reference is ours.
        let queue = unsafe {
            Handle::own(
                Handle::QUEUE,
                call!(make clCreateCommandQueue(context.raw(), context.device(), CL_QUEUE_PROFILING_ENABLE))?,
            )
        };
        Ok(Self { queue, context, is_borrowed: false, notices: Mutex::default() })
    }

    /// Takes a reference of its own to `raw`.
    ///
    /// # Safety
    ///
    /// `raw` is a live command queue.
    pub unsafe fn import(context: Arc<Context>, raw: cl_command_queue, is_borrowed: bool) -> Result<Self> {
        // SAFETY: the caller's promise.
        let (home, properties, queue) = unsafe {
            let get = |name| query!(clGetCommandQueueInfo(raw, name) as usize);
            let properties = query!(clGetCommandQueueInfo(raw, CL_QUEUE_PROPERTIES) as u64)?;
            ([get(CL_QUEUE_CONTEXT)?, get(CL_QUEUE_DEVICE)?], properties, Handle::retain(Handle::QUEUE, raw)?)
        };
        let is_ours = home == [context.raw().addr(), context.device().addr()];
        ensure!(is_ours, WrongDevice, "the queue belongs to another context or device than {}", context.info);
        ensure!(properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0, "the queue runs its commands out of order");
        Ok(Self { queue, context, is_borrowed, notices: Mutex::default() })
    }

    #[inline]
    pub fn raw(&self) -> cl_command_queue {
        self.queue.raw()
    }

    /// Makes sure that the device starts on what has been enqueued.
    pub(super) fn flush(&self) -> Result<()> {
        // SAFETY: the queue is live.
        unsafe { call!(clFlush(self.raw())) }
    }

    /// Takes over the reference to an event that has just been made in this stream's context.
    unsafe fn event(&self, raw: cl_event) -> Event {
        // SAFETY: the caller's promise.
        Event { handle: unsafe { Handle::own(Handle::EVENT, raw) }, context: self.context.clone() }
    }

    fn mark(&self) -> Result<Event> {
        let mut raw = null_mut();
        // SAFETY: the queue is live, and on success `raw` is a new event.
        let event =
            unsafe { call!(clEnqueueMarkerWithWaitList(self.raw(), 0, null(), &mut raw)).map(|()| self.event(raw)) }?;
        // Polling, and a wait on another queue, would otherwise never see it complete.
        self.flush().map(|()| event)
    }

    fn hold_until(&self, event: &Event) -> Result<()> {
        // SAFETY: the queue and the event are live, and the driver checks that they share a context.
        unsafe { call!(clEnqueueBarrierWithWaitList(self.raw(), 1, &event.raw(), null_mut())) }
    }
}

fn start_notifier() -> Result<mpsc::Sender<Notice>> {
    let (sender, notices) = mpsc::channel::<Notice>();
    let work = move || {
        for notice in notices {
            if backend::Event::wait(&notice.reached).is_ok() {
                (notice.call)(std::ptr::without_provenance_mut(notice.token));
            }
        }
    };
    std::thread::Builder::new().name("syclone-opencl".into()).spawn(work).map_err(Error::external)?;
    Ok(sender)
}

impl backend::Stream for Stream {
    fn is_borrowed(&self) -> bool {
        self.is_borrowed
    }

    fn record(&self, _timed: bool, _reuse: Option<Arc<dyn backend::Event>>) -> Result<Arc<dyn backend::Event>> {
        Ok(Arc::new(self.mark()?))
    }

    fn wait_for(&self, event: &dyn backend::Event) -> Result<Outcome> {
        match (event as &dyn std::any::Any).downcast_ref::<Event>() {
            Some(event) if event.context.raw() == self.context.raw() => self.hold_until(event).map(|()| Outcome::Done),
            _ => Ok(Outcome::Declined),
        }
    }

    fn synchronize(&self) -> Result<()> {
        // SAFETY: the queue is live.
        unsafe { call!(clFinish(self.raw())) }
    }

    fn notify(&self, call: extern "C" fn(*mut c_void), token: usize) -> Result<()> {
        let mut slot = self.notices.lock();
        let sender = slot.take().map_or_else(start_notifier, Ok)?;
        let (sender, reached) = (slot.insert(sender), self.mark()?);
        // SAFETY: the context is live, and the event is new.
        let gate = Gate(unsafe { self.event(call!(make clCreateUserEvent(self.context.raw()))?) });
        self.hold_until(&gate.0)?;
        sender
            .send(Notice { reached, call, token, _gate: gate })
            .map_err(|_| error!(InvalidState, "the queue's thread has ended"))
    }
}

pub(crate) struct Event {
    handle: Handle,
    context: Arc<Context>,
}

impl Event {
    /// Takes a reference of its own to `raw`.
    ///
    /// # Safety
    ///
    /// `raw` is a live event.
    pub unsafe fn import(context: Arc<Context>, raw: cl_event) -> Result<Self> {
        // SAFETY: the caller's promise.
        let (home, handle) =
            unsafe { (query!(clGetEventInfo(raw, CL_EVENT_CONTEXT) as usize)?, Handle::retain(Handle::EVENT, raw)?) };
        ensure!(
            home == context.raw().addr(),
            WrongDevice,
            "the event belongs to another context than {}'s",
            context.info
        );
        Ok(Self { handle, context })
    }

    pub fn raw(&self) -> cl_event {
        self.handle.raw()
    }
}

pub(super) fn is_complete(event: &Handle) -> Result<bool> {
    // SAFETY: the handle is live, and the driver checks that it is an event's.
    match unsafe { query!(clGetEventInfo(event.raw(), CL_EVENT_COMMAND_EXECUTION_STATUS) as i32) }? {
        code @ ..0 => Err(error!(DeviceFault, "{}", failure("a command", code)).with_vendor_code(code)),
        status => Ok(status == CL_COMPLETE),
    }
}

impl backend::Event for Event {
    fn is_complete(&self) -> Result<bool> {
        is_complete(&self.handle)
    }

    fn wait(&self) -> Result<()> {
        // SAFETY: the event is live.
        unsafe { call!(clWaitForEvents(1, &self.raw())) }
    }

    fn since(&self, start: &dyn backend::Event) -> Result<Duration> {
        // SAFETY: the event is live.
        let end_of =
            |event: &Self| unsafe { query!(clGetEventProfilingInfo(event.raw(), CL_PROFILING_COMMAND_END) as u64) };
        Ok(Duration::from_nanos(end_of(self)?.saturating_sub(end_of(ours(start)?)?)))
    }
}
