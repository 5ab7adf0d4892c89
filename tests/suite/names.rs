//! A name in a table leads back to its own row.

use npusim_hw::Profile;
use npusim_load::Model;
use npusim_report::provenance::Settings;
use npusim_report::{Run, run};
use npusim_sim::{Options, simulate};

#[test]
fn every_name_that_a_run_prints_finds_its_command() {
    for (name, chip) in
        [("yolov8n", "kdp720"), ("yolov8n", "stm32n6"), ("resnet50", "kdp520"), ("smollm2-135m", "amd-stx")]
    {
        let mut document = Model::find(name, "".as_ref(), Default::default()).unwrap().read().unwrap();
        let (graph, profile) = (&document.graph.take().unwrap(), &Profile::load(chip).unwrap());
        let (outcome, mut table) = (&simulate(graph, profile, &Options::default()).unwrap(), Vec::new());
        let run = Run { model: name, graph, document: &document, profile, settings: &Settings::default(), outcome };
        run::table::write(&run, &mut table).unwrap();
        let table = String::from_utf8(table).unwrap();
        let lines =
            table.lines().skip_while(|line| !line.ends_with("Cause")).skip(2).take_while(|line| !line.is_empty());
        let printed = lines.filter_map(|line| line.split("  ").next()).filter(|name| !name.is_empty());
        let found: Vec<usize> = printed.map(|name| outcome.find_command(graph, name).unwrap()).collect();
        assert_eq!(found, Vec::from_iter(outcome.rows(graph).iter().map(|row| row.command)), "{name} on {chip}");
    }
}
