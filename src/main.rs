fn main() -> std::process::ExitCode {
    sweep_planner::main()
}
