//! Ranks to devices.

use cuda_sim::ComputeMode::{self, Default, HeldExclusively, Prohibited};
use interop_tests::rig::isolated;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, TestRunner};
use syclone::{Device, DeviceInfo, ErrorKind, LocalRank, Placement, Result, assign_ranks};

use crate::{boot, fails, on_each_host, set_variable};

fn place(rank: usize, size: usize, list: Option<&str>) -> Result<Placement> {
    LocalRank::new(rank, size)?.place(list)
}

pub fn ranks_are_dealt_evenly() {
    on_each_host(|modes| {
        let count = |wanted: ComputeMode| modes.iter().filter(|&&mode| mode == wanted).count();
        let (shared, exclusive) = (count(Default), count(HeldExclusively));
        if shared + exclusive == 0 {
            assert_eq!(place(2, 3, None).unwrap().device(), &Device::host());
            return fails(place(0, 1, Some("cuda")), ErrorKind::DeviceUnavailable, "cuda");
        }
        for size in [1, 2, 3, 8, 9, 37] {
            if shared == 0 && size > exclusive {
                (0..size).for_each(|rank| fails(place(rank, size, None), ErrorKind::DeviceUnavailable, "exclusive"));
                continue;
            }
            let placed: Vec<_> = (0..size).map(|rank| place(rank, size, Some("cuda,host")).unwrap()).collect();
            let mut loads = Vec::new();
            for (gpu, mode) in Device::gpus().unwrap().iter().zip(modes) {
                let ranks: Vec<_> = (0..size).filter(|&rank| placed[rank].device() == gpu).collect();
                for &rank in &ranks {
                    assert_eq!(
                        (placed[rank].sharers(), placed[rank].is_leader()),
                        (Some(&ranks[..]), rank == ranks[0])
                    );
                }
                loads.push((*mode, ranks.len()));
            }
            assert_eq!(loads.iter().map(|load| load.1).sum::<usize>(), size);
            let busiest = loads.iter().map(|load| load.1).max().unwrap();
            let is_fair = |&(mode, load): &(ComputeMode, usize)| match mode {
                Default => load + 1 >= busiest,
                HeldExclusively => load == 1 || (load == 0 && busiest == 1),
                Prohibited => load == 0,
            };
            assert!(loads.iter().all(is_fair), "{loads:?}");
        }
    });
    boot(&[Default; 8]);
    let listed: Vec<_> =
        (0..3).map(|rank| place(rank, 3, Some("cuda:6,cuda:1")).unwrap().device().info().index).collect();
    assert_eq!(listed, [6, 1, 6]);
    assert_eq!(place(99_999, 100_000, None).unwrap().sharers().unwrap().len(), 12_500);
    fails(place(0, usize::MAX, None), ErrorKind::OutOfMemory, "ranks");
}

pub fn a_rank_that_sees_one_gpu_takes_it() {
    for rank in 0..4 {
        let outcome = isolated(|| {
            set_variable("CUDA_VISIBLE_DEVICES", &rank.to_string());
            boot(&[HeldExclusively; 4]);
            let placement = place(rank, 4, None).unwrap();
            assert_eq!(placement.device().name(), format!("Simulated GPU {rank}"));
            assert!(placement.is_leader() && placement.sharers().is_none());
        });
        outcome.unwrap();
    }
}

/// The ranks on the busiest device, if `choice` keeps to the devices' modes.
fn busiest(modes: &[syclone::ComputeMode], choice: &[usize]) -> Option<usize> {
    let load = |device| choice.iter().filter(|&&chosen| chosen == device).count();
    let limit = |mode| match mode {
        syclone::ComputeMode::Shared => usize::MAX,
        syclone::ComputeMode::Exclusive => 1,
        syclone::ComputeMode::Prohibited => 0,
    };
    (0..modes.len()).try_fold(0, |most, device| (load(device) <= limit(modes[device])).then(|| load(device).max(most)))
}

/// The least [`busiest`] over every way to extend `choice`.
fn best(modes: &[syclone::ComputeMode], views: &[Vec<usize>], choice: &[usize]) -> Option<usize> {
    let Some(view) = views.get(choice.len()) else { return busiest(modes, choice) };
    view.iter().filter_map(|&device| best(modes, views, &[choice, &[device]].concat())).min()
}

pub fn any_views_are_balanced_as_well_as_can_be() {
    use syclone::ComputeMode::*;
    let modes = vec(proptest::sample::select(&[Shared, Shared, Exclusive, Exclusive, Prohibited][..]), 5);
    let mut runner = TestRunner::new(Config { cases: 2000, failure_persistence: None, ..Config::default() });
    let outcome = runner.run(&(modes, vec(vec(0..5usize, 1..4), 1..8)), |(modes, views)| {
        let describe = |(index, &device): (usize, &usize)| {
            let mut info = Device::host().info().clone();
            (info.index, info.uuid, info.compute_mode) = (index, Some(device.to_string()), modes[device]);
            info
        };
        let infos: Vec<Vec<DeviceInfo>> =
            views.iter().map(|view| view.iter().enumerate().map(describe).collect()).collect();
        let ours = assign_ranks(&infos).ok().map(|chosen| {
            let choice: Vec<_> = (0..views.len()).map(|rank| views[rank][chosen[rank]]).collect();
            busiest(&modes, &choice).expect("the modes are kept to")
        });
        prop_assert_eq!(ours, best(&modes, &views, &[]));
        Ok(())
    });
    outcome.unwrap();
}

pub fn launchers_are_understood() {
    let read = |variables: &str| {
        let pairs = || variables.split(';').filter_map(|pair| pair.split_once('='));
        LocalRank::from_variables(|name| pairs().find(|pair| pair.0 == name).map(|pair| pair.1.into()))
    };
    let slurm = |node| format!("SLURM_LOCALID=1;SLURM_NODEID={node};SLURM_STEP_TASKS_PER_NODE=2(x3),5,4(x2)");
    let launches = [
        ("".into(), (0, 1)),
        ("SLURM_LOCALID=0;SLURM_NODEID=0".into(), (0, 1)),
        ("OMPI_COMM_WORLD_LOCAL_RANK=2;OMPI_COMM_WORLD_LOCAL_SIZE= 4\n".into(), (2, 4)),
        ("MPI_LOCALRANKID=0;MPI_LOCALNRANKS=3".into(), (0, 3)),
        (format!("{};LOCAL_RANK=7;LOCAL_WORLD_SIZE=8", slurm(0)), (7, 8)),
        (slurm(2), (1, 2)),
        (slurm(3), (1, 5)),
        (slurm(5), (1, 4)),
    ];
    for (variables, (rank, size)) in launches {
        assert_eq!(read(&variables).unwrap(), LocalRank::new(rank, size).unwrap(), "{variables}");
    }
    fails(read(&slurm(6)), ErrorKind::InvalidArgument, "node 6");
    fails(read("LOCAL_RANK=1"), ErrorKind::InvalidArgument, "LOCAL_WORLD_SIZE is not");
    fails(read("LOCAL_RANK=one;LOCAL_WORLD_SIZE=2"), ErrorKind::InvalidArgument, "`one`");
    fails(read("MPI_LOCALRANKID=3;MPI_LOCALNRANKS=3"), ErrorKind::InvalidArgument, "MPI_LOCALRANKID");
}
