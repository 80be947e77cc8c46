//! The `opgate` command.

fn main() -> std::process::ExitCode {
    opgate::cli::main()
}
