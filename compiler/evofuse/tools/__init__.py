"""What is built on the compiler: the command line, `minimize`, reports, sweeps and export."""
