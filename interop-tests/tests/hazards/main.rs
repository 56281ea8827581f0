//! Faults that users have met in other CUDA bridges, one case each.

mod context;
mod lifetime;
mod order;
mod recording;
mod warm;

use std::time::Duration;

use cuda_sim::{Config, Control};
use interop_tests::rig::workload::gpus;
use interop_tests::{cases, rig};
use syclone::{Device, Error, ErrorKind, Queue, Result};

/// Long enough that the host gets well ahead of a stalled queue.
const SLOW: Duration = Duration::from_millis(30);

/// Device 0, and a second GPU or else a second context; and the simulator, if this is it.
fn two_devices() -> ([Device; 2], Option<&'static dyn Control>) {
    let sim = rig::simulate(Config::with_devices(2));
    let gpus = gpus().unwrap();
    let first = gpus.first().expect("no CUDA device").clone();
    let second = gpus.get(1).cloned().unwrap_or_else(|| first.with_private_context().unwrap());
    ([first, second], sim)
}

fn queues<const N: usize>(device: &Device) -> [Queue; N] {
    std::array::from_fn(|_| Queue::new(device).unwrap())
}

#[track_caller]
fn fails<R>(outcome: Result<R>, kind: ErrorKind) -> Error {
    let error = outcome.map(drop).expect_err("the call must fail");
    assert_eq!(error.kind(), kind, "{error}");
    error
}

fn main() -> std::process::ExitCode {
    rig::main(&cases![
        Both warm::a_warm_call_allocates_creates_and_waits_for_nothing,
        Sim warm::a_size_used_before_needs_no_allocation_and_no_clearing,
        Both context::one_thread_alternates_devices,
        Both context::a_fresh_thread_uses_and_drops_a_warm_queue,
        Both context::other_code_switches_between_calls,
        Both context::every_way_out_restores_the_stack,
        Both context::scopes_end_out_of_order,
        Sim context::destroying_a_plan_switches_context,
        Both context::other_codes_memory_outlives_us,
        Sim context::device_0_is_left_alone,
        Sim context::unavailable_devices_are_listed_untouched,
        Both context::visible_devices_are_the_drivers,
        Sim lifetime::objects_drop_in_any_order_on_any_thread,
        Both lifetime::reset_of_own_context,
        Both lifetime::exit_with_work_pending,
        Both lifetime::fork_after_use,
        Sim lifetime::illegal_access,
        Sim lifetime::missing_pieces_are_named,
        Both lifetime::threads_race_to_discover,
        Sim lifetime::a_full_pool_is_trimmed,
        Sim lifetime::a_task_drops_a_buffer_while_the_driver_is_held_up,
        Both order::no_result_depends_on_the_call_before,
        Both order::each_call_has_its_own_queues_settings,
        Both order::short_lived_threads_and_queues_level_off,
        Both order::four_queues_share_operands_and_a_plan,
        Both order::another_devices_objects_are_refused,
        Both order::a_write_waits_for_both_readers,
        Both order::another_queue_waits_for_a_buffers_only_user,
        Both order::a_held_up_reader_of_zeros_holds_up_no_other,
        Both order::a_dropped_buffer_outlives_its_uses,
        Both order::an_upload_takes_the_original_bytes,
        Both order::a_copy_across_devices_waits_for_its_producer,
        Both order::a_borrowed_stream_keeps_order_and_survives,
        Both recording::cold_recordings_leave_nothing_behind,
        Both recording::each_domain_replays_or_is_refused,
    ])
}

/// For cases about cuBLAS's handles, whose small products would otherwise run on our own kernels.
fn cublas_only(device: &Device) -> syclone::QueueBuilder {
    Queue::builder(device).kernels(syclone::Kernels::Vendor)
}
