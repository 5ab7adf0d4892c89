//! The hardware profiles bundled with npusim.

macro_rules! profiles {
    ($($name:literal),+ $(,)?) => { &[$(($name, include_str!(concat!($name, ".toml")))),+] };
}

/// Each profile's name and TOML text.
pub const PROFILES: &[(&str, &str)] = profiles![
    "amd-stx",
    "amd-stx-tuned",
    "edge-tpu",
    "ethos-u55-32",
    "ethos-u55-64",
    "ethos-u55-128",
    "ethos-u55-256",
    "ethos-u65-256",
    "ethos-u65-512",
    "kdp520",
    "kdp530",
    "kdp720",
    "kdp730",
    "nvdla",
    "stm32f401",
    "stm32h747",
    "stm32h7a3",
    "stm32l4r5",
    "stm32u575",
    "stm32n6",
    "stm32n6-core2",
    "systolic",
];

/// Other names, each with the profile that it stands for.
pub const ALIASES: &[(&str, &str)] =
    &[("kl520", "kdp520"), ("kl530", "kdp530"), ("kl720", "kdp720"), ("kl730", "kdp730"), ("stx", "amd-stx")];

/// The published times that the profiles are fitted to, as a cases file.
pub const CASES: &str = include_str!("cases.csv");

/// What the parts of a chip cost, which all profiles share.
pub const TECHNOLOGY: &str = include_str!("technology.toml");
