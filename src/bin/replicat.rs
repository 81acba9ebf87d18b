fn main() -> std::process::ExitCode {
    ogg_replicat::main()
}
