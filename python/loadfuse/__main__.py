from loadfuse.cli import main

main(prog_name="loadfuse")
