//! A profile that is Vela's `.ini` keeps the words that choose from it.

use std::fs;

use npusim_fit::{Cases, FitOptions, Parameter, Selection, Suite, calibrate};
use npusim_hw::{Precision, Profile};
use tempfile::TempDir;

/// Its system's name would suggest the core of 128 MACs.
const INI: &str = "[System_Config.Ethos_U55_Board]\ncore_clock=400e6\n[Memory_Mode.Inside]\narena_cache_size=262144\n";
const CHOICE: &str = "vela.ini:ethos-u55-64";
const NETWORK: &str = "format = 1\ninputs = [{ name = 'x', shape = [1, 16, 16, 16], dtype = 'int8' }]\nnodes = [{ op = 'conv', channels = 16 }]";

/// A folder with one case, whose row has this in its profile column.
fn board(profile: &str) -> (TempDir, Cases) {
    let folder = TempDir::new().unwrap();
    let rows = format!("model,profile,latency_ms\nnet.toml,{profile},0.01\n");
    for (name, text) in [("vela.ini", INI), ("net.toml", NETWORK), ("board.csv", &rows)] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    let cases = Cases::open(&folder.path().join("board.csv")).unwrap();
    (folder, cases)
}

fn macs_per_cycle(profile: &Profile) -> f64 {
    profile.chip().peak_macs_per_cycle(Precision::Int8)
}

#[test]
fn a_row_finds_the_ini_beside_its_cases_file() {
    let (_folder, cases) = board(CHOICE);
    let profile = &Suite::load(&cases, None, Selection::default()).unwrap().trials[0].profile;
    assert_eq!((profile.rates().clock_mhz, macs_per_cycle(profile)), (400.0, 64.0));
}

#[test]
fn a_fitted_profile_extends_the_core_that_was_fitted() {
    let (folder, cases) = board("");
    let profile = Profile::find(CHOICE, folder.path()).unwrap();
    let suite = Suite::load(&cases, None, Selection { profile: Some(&profile), ..Selection::default() }).unwrap();
    let parameters = Parameter::choose(&profile, &["clock_mhz".parse().unwrap()]).unwrap();
    let fit = calibrate(&profile, &suite, &parameters, FitOptions::default()).unwrap();
    let path = folder.path().join("fitted.toml");
    fs::write(&path, fit.profile_toml(&path)).unwrap();
    assert_eq!(macs_per_cycle(&Profile::find("fitted.toml", folder.path()).unwrap()), 64.0);
}
