//! Stream capture. A graph is the list of operations captured, which each launch checks and enqueues afresh.

use crate::abi::*;
use crate::schedule::{Capture, Operation};

struct Graph(Vec<Operation>);
struct GraphExec(Vec<Operation>);

exports! {
    fn cuStreamBeginCapture_v2(sim, stream: Handle, _mode: u32) {
        require(stream > 1, STREAM_CAPTURE_UNSUPPORTED)?;
        let stream = sim.stream(stream)?;
        let capture = &mut sim.schedule.lane(stream).capture;
        require(capture.is_none(), ILLEGAL_STATE)?;
        *capture = Some(Capture::default());
        Ok(())
    }

    fn cuStreamIsCapturing(sim, stream: Handle, status: Host<u32>) {
        let stream = sim.stream(stream)?;
        status.set(sim.schedule.lane(stream).capture.as_ref().map_or(0, |capture| 1 + u32::from(capture.invalidated)))
    }

    fn cuStreamEndCapture(sim, stream: Handle, graph: Host<Handle>) {
        let stream = sim.stream(stream)?;
        let capture = sim.schedule.lane(stream).capture.take().ok_or(ILLEGAL_STATE)?;
        graph.set(0)?;
        require(!capture.invalidated, STREAM_CAPTURE_INVALIDATED)?;
        if sim.failing { Ok(()) } else { graph.set(sim.create(Graph(capture.operations))?) }
    }

    fn cuGraphInstantiateWithFlags(sim, executable: Host<Handle>, graph: Handle, _flags: u64) {
        let operations = sim.object::<Graph>(graph)?.0.clone();
        executable.set(sim.create(GraphExec(operations))?)
    }

    fn cuGraphLaunch(sim, executable: Handle, stream: Handle) {
        let stream = sim.uncaptured_stream(stream)?;
        let operations = sim.object::<GraphExec>(executable)?.0.clone();
        operations.into_iter().try_for_each(|operation| sim.enqueue_operation(stream, operation))
    }

    fn cuGraphDestroy(sim, graph: Handle) {
        sim.destroy::<Graph>(graph).map(drop)
    }

    fn cuGraphExecDestroy(sim, executable: Handle) {
        sim.destroy::<GraphExec>(executable).map(drop)
    }
}
