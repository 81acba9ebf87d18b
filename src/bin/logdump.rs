fn main() -> std::process::ExitCode {
    ogg_logdump::main()
}
