//! The `testrig` program. It is a crate of its own because the whole program is linked at its level
//! of optimisation, which the command line does not need.

fn main() -> std::process::ExitCode {
    testrig_cli::main()
}
