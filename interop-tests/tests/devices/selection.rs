//! Selectors, scores and requirements.

use cuda_sim::ComputeMode;
use syclone::{ContextKind, Device, ErrorKind, Requirements};

use crate::{boot, fails, on_each_host, set_variable};

fn chosen(selector: &str) -> String {
    Device::select(selector).unwrap().info().selector()
}

pub fn the_first_usable_device_is_chosen() {
    on_each_host(|modes| {
        assert_eq!(Device::gpus().unwrap().len(), modes.len());
        assert_eq!(Device::all().unwrap().len(), modes.len() + 1);
        let usable = modes.iter().position(|&mode| mode == ComputeMode::Default).map(|index| format!("cuda:{index}"));
        let best = usable.as_deref().unwrap_or("host");
        assert_eq!([Device::preferred().unwrap().info().selector(), chosen("cuda,host"), chosen("any")], [best; 3]);
        assert_eq!(chosen("host,cuda"), "host");
        for term in ["cuda", "gpu"] {
            assert_eq!(Device::select(term).ok().map(|device| device.info().selector()), usable);
        }
        for index in 0..=modes.len() {
            let term = format!("cuda:{index}");
            match modes.get(index) {
                Some(ComputeMode::Default) => assert_eq!(chosen(&term), term),
                _ => fails(Device::select(&term), ErrorKind::DeviceUnavailable, &term),
            }
        }
    });
}

pub fn every_spelling_names_its_device() {
    boot(&[ComputeMode::Default; 8]);
    for (index, gpu) in Device::gpus().unwrap().iter().enumerate() {
        let (uuid, pci) = (gpu.info().uuid.as_deref().unwrap(), gpu.info().pci_address.as_deref().unwrap());
        let spellings = [
            format!(" CUDA : {index}\r\n"),
            format!("gpu:{index}"),
            format!("cuda:gpu:{index}"),
            format!("cuda:99, ,cuda:{index},host"),
            uuid.to_uppercase(),
            format!("GPU-{}", &uuid[..8]),
            format!("cuda:{uuid}"),
            format!("0000{pci}"),
            format!("cuda:{}", &pci[5..]),
        ];
        spellings.iter().for_each(|spelling| assert_eq!(&Device::select(spelling).unwrap(), gpu, "{spelling}"));
        let private = Device::select(&format!("cuda:{index} + Private")).unwrap();
        assert!(private != *gpu && private.info().context == ContextKind::Private && private.info().index == index);
    }
    let listed = Device::select_all("cuda:5,cuda:2,cuda:5,cpu").unwrap();
    assert_eq!(listed.iter().map(|device| device.info().selector()).collect::<Vec<_>>(), ["cuda:5", "cuda:2", "host"]);
}

pub fn mistakes_are_named() {
    boot(&[ComputeMode::Default; 2]);
    let mistakes = [("cdua", "cdua"), ("host,cdua", "valid terms are cuda"), ("cuda:-1", "cuda:-1"), ("1", "cuda:0")];
    for (selector, words) in
        mistakes.into_iter().chain([(" , ", "empty"), ("cuda+fast", "fast"), ("GPU-a", "2 devices")])
    {
        fails(Device::select(selector), ErrorKind::InvalidArgument, words);
    }
    fails(Device::select("host+private"), ErrorKind::Unsupported, "private");
    set_variable("SYCLONE_DEVICE", "cuda:2");
    fails(Device::preferred(), ErrorKind::DeviceUnavailable, "SYCLONE_DEVICE");
}

pub fn scores_and_requirements_choose() {
    on_each_host(|modes| {
        let usable: Vec<_> = (0..modes.len()).filter(|&index| modes[index] == ComputeMode::Default).collect();
        let index = |device: syclone::Result<Device>| device.ok().map(|device| device.info().index);
        assert_eq!(index(Device::select_by(|info| info.uuid.is_some().then_some(info.index))), usable.last().copied());
        let capable = |major| Device::matching(Requirements::new().gpu().f64().compute_capability(major, 0));
        assert_eq!(index(capable(9)), usable.first().copied());
        fails(capable(99), ErrorKind::DeviceUnavailable, "is not a GPU");
        fails(Device::matching(Requirements::new().memory(u64::MAX)), ErrorKind::DeviceUnavailable, "bytes of memory");
    });
}
