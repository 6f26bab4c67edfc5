//! Running the program.

use std::env;
use std::process::Command;

use fake_driver::FakeDriver;
use serde_json::Value;

/// The program, in this machine's environment.
pub fn program(arguments: &[&str]) -> Command {
    let built = env!("CARGO_BIN_EXE_device-query");
    let mut command =
        Command::new(env::var_os("CARGO_BIN_EXE_device-query").unwrap_or(built.into()));
    command.args(arguments);
    command
}

/// The program, with nothing in its environment but the fake driver.
pub fn program_on(fake: &FakeDriver, arguments: &[&str]) -> Command {
    let mut command = program(arguments);
    fake.install_in(command.env_clear());
    command
}

/// Requires this exit code, and all of `parts` in the output. Returns the output and the errors
/// together, with each run of white space as one space.
#[track_caller]
pub fn expect(command: &mut Command, code: i32, parts: &[&str]) -> String {
    let output = command.output().unwrap();
    assert_eq!(output.stderr.is_empty(), code == 0, "{output:?}");
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.code(), Some(code), "{text}");
    let flat = text.split_whitespace().collect::<Vec<_>>().join(" ");
    for part in parts {
        assert!(flat.contains(part), "no `{part}` in:\n{text}");
    }
    flat
}

/// The `devices` of a JSON report.
#[track_caller]
pub fn devices(command: &mut Command) -> Vec<Value> {
    let report: Value = serde_json::from_str(&expect(command.arg("--json"), 0, &[])).unwrap();
    report["devices"].as_array().unwrap().clone()
}
