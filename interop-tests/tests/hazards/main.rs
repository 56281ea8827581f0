//! Faults that users have met in other CUDA bridges, one case each.

mod context;
mod lifetime;
mod order;
mod recording;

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
        both context::one_thread_alternates_devices,
        both context::a_fresh_thread_uses_and_drops_a_warm_queue,
        both context::other_code_switches_between_calls,
        both context::every_way_out_restores_the_stack,
        both context::scopes_end_out_of_order,
        sim context::destroying_a_plan_switches_context,
        both context::other_codes_memory_outlives_us,
        sim context::device_0_is_left_alone,
        sim context::unavailable_devices_are_listed_untouched,
        both context::visible_devices_are_the_drivers,
        sim lifetime::objects_drop_in_any_order_on_any_thread,
        both lifetime::reset_of_own_context,
        both lifetime::exit_with_work_pending,
        both lifetime::fork_after_use,
        sim lifetime::illegal_access,
        sim lifetime::missing_pieces_are_named,
        both lifetime::threads_race_to_discover,
        sim lifetime::a_full_pool_is_trimmed,
        both order::no_result_depends_on_the_call_before,
        both order::each_call_has_its_own_queues_settings,
        both order::short_lived_threads_and_queues_level_off,
        both order::four_queues_share_operands_and_a_plan,
        both order::another_devices_objects_are_refused,
        both order::a_write_waits_for_both_readers,
        both order::a_dropped_buffer_outlives_its_uses,
        both order::an_upload_takes_the_original_bytes,
        both order::a_copy_across_devices_waits_for_its_producer,
        both order::a_borrowed_stream_keeps_order_and_survives,
        both recording::cold_recordings_leave_nothing_behind,
        both recording::each_domain_replays_or_is_refused,
    ])
}
